import { connect, type ConnectOptions, type RpcClient } from './client.js';
import * as api from './generated/fleetport/policy/v1/policy.js';

export { descriptors } from './generated/descriptors/policy.js';
export * from './generated/fleetport/policy/v1/policy.js';

export type PolicyClient = RpcClient<typeof api.PolicyDetectorServiceService>;

export function connectPolicy(address: string, options?: ConnectOptions): PolicyClient {
  return connect(api.PolicyDetectorServiceService, api, address, options);
}
