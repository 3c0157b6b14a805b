import { connect, type ConnectOptions, type RpcClient } from './client.js';
import * as api from './generated/fleetport/ports/v1/ports.js';

export { descriptors } from './generated/descriptors/ports.js';
export * from './generated/fleetport/ports/v1/ports.js';

export type PortsClient = RpcClient<typeof api.PortAllocatorServiceService>;

export function connectPorts(address: string, options?: ConnectOptions): PortsClient {
  return connect(api.PortAllocatorServiceService, api, address, options);
}
