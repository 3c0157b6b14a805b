import { connect, type ConnectOptions, type RpcClient } from './client.js';
import * as api from './generated/fleetport/metrics/v1/metrics.js';

export { descriptors } from './generated/descriptors/metrics.js';
export * from './generated/fleetport/metrics/v1/metrics.js';

export type MetricsClient = RpcClient<typeof api.MetricsGatewayServiceService>;

export function connectMetrics(address: string, options?: ConnectOptions): MetricsClient {
  return connect(api.MetricsGatewayServiceService, api, address, options);
}
