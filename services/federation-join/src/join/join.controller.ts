import { Optional } from '@nestjs/common';
import * as api from '#libs/contracts/federation';
import { pageOf } from '#libs/service';
import { Access, GrpcController, type RpcCall } from '#libs/service/nest';
import { noController } from '../neuvector/errors.js';
import { ExpectedStores } from '../stores/expected-stores.js';
import { Joiner } from './joiner.js';
import { encodeStatus, encodeStore } from './status-message.js';
import { StatusTracker } from './status-tracker.js';

@GrpcController(api.FederationJoinServiceService, api.descriptors)
export class JoinController {
  constructor(
    private readonly tracker: StatusTracker,
    @Optional() private readonly joiner?: Joiner,
    @Optional() private readonly expectedStores?: ExpectedStores,
  ) {}

  @Access('read')
  async getStatus({ refresh }: api.GetStatusRequest, call: RpcCall): Promise<api.JoinStatus> {
    if (refresh) await this.joiner?.refresh(call.signal);
    return encodeStatus(this.tracker.status);
  }

  @Access('write')
  async join(request: api.JoinRequest, call: RpcCall): Promise<api.JoinStatus> {
    return encodeStatus(await this.requireJoiner().join(request, call.signal));
  }

  @Access('write')
  async leave(request: api.LeaveRequest, call: RpcCall): Promise<api.JoinStatus> {
    return encodeStatus(await this.requireJoiner().leave(request, call.signal));
  }

  @Access('write')
  async retryLogin(): Promise<api.JoinStatus> {
    return encodeStatus(await this.requireJoiner().retryLogin());
  }

  @Access('write')
  async trustCertificate({ fingerprint }: api.TrustCertificateRequest): Promise<api.JoinStatus> {
    return encodeStatus(await this.requireJoiner().trustCertificate(fingerprint));
  }

  @Access('read')
  async listStores(request: api.ListStoresRequest, call: RpcCall): Promise<api.ListStoresResponse> {
    if (!this.expectedStores) throw noController();
    const stores = await this.expectedStores.read(call.signal);
    const { items, nextPageToken } = pageOf(request, {
      scope: 'stores',
      after: (key = '') => stores.filter(({ storeId }) => storeId > key),
      keyOf: ({ storeId }) => storeId,
    });
    return { stores: items.map(encodeStore), nextPageToken };
  }

  @Access('read')
  async *watchStatus(_request: api.WatchStatusRequest, call: RpcCall): AsyncGenerator<api.JoinStatus> {
    for await (const status of this.tracker.watch(call.signal)) yield encodeStatus(status);
  }

  private requireJoiner(): Joiner {
    if (!this.joiner) throw noController();
    return this.joiner;
  }
}
