import { connect, type ConnectOptions, type RpcClient } from './client.js';
import * as api from './generated/fleetport/federation/v1/federation.js';

export { descriptors } from './generated/descriptors/federation.js';
export * from './generated/fleetport/federation/v1/federation.js';

export type FederationClient = RpcClient<typeof api.FederationJoinServiceService>;

export function connectFederation(address: string, options?: ConnectOptions): FederationClient {
  return connect(api.FederationJoinServiceService, api, address, options);
}
