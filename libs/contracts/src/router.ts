import { connect, type ConnectOptions, type RpcClient } from './client.js';
import * as api from './generated/fleetport/router/v1/router.js';

export { descriptors } from './generated/descriptors/router.js';
export * from './generated/fleetport/router/v1/router.js';

export type RouterClient = RpcClient<typeof api.RouterAgentServiceService>;

export function connectRouter(address: string, options?: ConnectOptions): RouterClient {
  return connect(api.RouterAgentServiceService, api, address, options);
}
