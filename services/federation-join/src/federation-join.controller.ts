import { Controller } from '@nestjs/common';
import {
  FederationJoinServiceService as Service,
  type GetStatusRequest,
  type JoinRequest,
  type JoinStatus,
  type LeaveRequest,
  type WatchStatusRequest,
} from '#libs/contracts/federation';
import { Rpc, type RpcCall } from '#libs/service/rpc';
import { JoinService } from './join/join-service.js';
import { encodeStatus } from './join/status-message.js';

@Controller()
export class FederationJoinController {
  constructor(private readonly service: JoinService) {}

  @Rpc(Service, 'read')
  async getStatus({ refresh }: GetStatusRequest, call: RpcCall): Promise<JoinStatus> {
    return encodeStatus(await this.service.status(refresh, call.signal));
  }

  @Rpc(Service, 'write')
  async join(request: JoinRequest, call: RpcCall): Promise<JoinStatus> {
    return encodeStatus(await this.service.join(request, call.signal));
  }

  @Rpc(Service, 'write')
  async leave(request: LeaveRequest, call: RpcCall): Promise<JoinStatus> {
    return encodeStatus(await this.service.leave(request, call.signal));
  }

  @Rpc(Service, 'write')
  async retryLogin(): Promise<JoinStatus> {
    return encodeStatus(await this.service.retryLogin());
  }

  @Rpc(Service, 'read')
  async *watchStatus(_request: WatchStatusRequest, call: RpcCall): AsyncGenerator<JoinStatus> {
    for await (const status of this.service.watch(call.signal)) yield encodeStatus(status);
  }
}
