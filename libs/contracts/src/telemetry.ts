import { connect, type ConnectOptions, type RpcClient } from './client.js';
import * as api from './generated/fleetport/telemetry/v1/telemetry.js';

export { descriptors } from './generated/descriptors/telemetry.js';
export * from './generated/fleetport/telemetry/v1/telemetry.js';

export type TelemetryClient = RpcClient<typeof api.TelemetryServiceService>;

export function connectTelemetry(address: string, options?: ConnectOptions): TelemetryClient {
  return connect(api.TelemetryServiceService, api, address, options);
}
