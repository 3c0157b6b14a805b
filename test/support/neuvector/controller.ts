import { Accounts } from './accounts.js';
import { Federation } from './federation.js';
import { inventoryOf, readInventory, type Size } from './inventory.js';
import { refusal, type Reply, type Request, success } from './replies.js';

/** `hang` never answers, and `drop` cuts the connection. A function may call `carryOut` for the usual reply. */
export type Fault =
  Reply | 'hang' | 'drop' | ((request: Request, carryOut: () => Reply) => Fault | Promise<Fault>);

/** The behaviour of a NeuVector controller's REST API, without the transport. */
export class Controller {
  readonly accounts: Accounts;
  readonly federation: Federation;
  readonly inventory;
  readonly requests: Request[] = [];
  private faults: { call: string | RegExp; fault: Fault; times: number }[] = [];

  constructor(nowMs: () => number, size?: Size) {
    this.accounts = new Accounts(nowMs);
    this.federation = new Federation(nowMs);
    this.inventory = inventoryOf(size);
  }

  /** Replaces the answer to a call, such as `POST /v1/fed/join`, that many times. */
  fail(call: string | RegExp, fault: Fault, times = Infinity) {
    this.faults.push({ call, fault, times });
  }

  heal() {
    this.faults = [];
  }

  requestsTo(call: string | RegExp) {
    return this.requests.filter((request) => matches(call, request));
  }

  async answer(request: Request): Promise<Reply | 'hang' | 'drop'> {
    this.requests.push(request);
    await this.accounts.passLock(request);
    const planned = this.faults.find(({ call, times }) => times > 0 && matches(call, request));
    if (!planned) return this.carryOut(request);
    planned.times--;
    let { fault } = planned;
    while (typeof fault === 'function') fault = await fault(request, () => this.carryOut(request));
    return fault;
  }

  private carryOut(request: Request): Reply {
    const { method, path } = request;
    const call = `${method} ${path}`;
    if (method === 'GET' && path.endsWith('/'))
      return { status: 301, headers: { location: path.slice(0, -1) } };
    if (call === 'POST /v1/auth') return this.accounts.logIn(request);
    const role = this.accounts.authenticate(request);
    if (typeof role !== 'string') return role;
    switch (call) {
      case 'PATCH /v1/auth':
        return success();
      case 'DELETE /v1/auth':
        return this.accounts.logOut(request);
      case 'GET /v1/system/config':
        return success({ config: { cluster_name: this.federation.clusterName } });
      case 'GET /v1/fed/member':
        return this.federation.member();
      case 'POST /v1/fed/join':
        return role === 'admin' ? this.federation.join(request) : refusal(403, 25);
      case 'POST /v1/fed/leave':
        return role === 'admin' ? this.federation.leave(request) : refusal(403, 25);
      default:
        return (method === 'GET' && readInventory(this.inventory, request)) || refusal(404, 1);
    }
  }
}

function matches(call: string | RegExp, { method, path }: Request) {
  return typeof call === 'string' ? call === `${method} ${path}` : call.test(`${method} ${path}`);
}
