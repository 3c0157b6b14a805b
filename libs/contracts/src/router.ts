import { connect, type ConnectOptions, type RpcClient } from './client.js';
import * as api from './generated/fleetport/router/v1/router.js';

export { descriptors } from './generated/descriptors/router.js';
export * from './generated/fleetport/router/v1/router.js';

export type RouterClient = RpcClient<typeof api.RouterAgentServiceService>;

export function connectRouter(address: string, options?: ConnectOptions): RouterClient {
  return connect(api.RouterAgentServiceService, api, address, options);
}

/**
 * For how long the kernel takes new UDP flows for an agent that has said that it is leaving, so that players do not notice
 * an upgrade. The allocator withholds that agent's ports for just as long.
 */
export const STOPPED_UDP_MS = 120_000;
