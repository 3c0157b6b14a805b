import { Controller } from '@nestjs/common';
import {
  type ConfirmListenersRequest,
  type ConfirmListenersResponse,
  type ListenerUpdate,
  RouterAgentServiceService,
  type WatchListenersRequest,
} from '#libs/contracts/router';
import { Rpc, type RpcCall } from '#libs/service/rpc';
import { AgentApi } from './agent-api.js';

@Controller()
export class AgentController {
  constructor(private readonly api: AgentApi) {}

  // A write, since the address that it registers is given to pods.
  @Rpc(RouterAgentServiceService, 'write')
  watchListeners(request: WatchListenersRequest, call: RpcCall): AsyncGenerator<ListenerUpdate> {
    return this.api.watch(request, call.signal);
  }

  @Rpc(RouterAgentServiceService, 'write')
  async confirmListeners(request: ConfirmListenersRequest): Promise<ConfirmListenersResponse> {
    await this.api.confirm(request);
    return {};
  }
}
