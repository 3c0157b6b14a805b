// Tencent CLB's API (2018-03-17), as far as the driver uses it, with its documented limits and errors.
import { createHash, createHmac, randomBytes, randomUUID } from 'node:crypto';
import { isIP } from 'node:net';
import { ApiError, CloudDouble } from '../../cloud/testing/cloud-double.js';

const [SECRET_ID, SECRET_KEY] = ['dummy-id', 'dummy-key'];
const HEALTH_DEFAULTS = { HealthSwitch: 1, TimeOut: 2, IntervalTime: 5, HealthNum: 3, UnHealthNum: 3 };
const LISTENER_DEFAULTS = {
  EndPort: 0,
  Scheduler: 'WRR',
  SessionExpireTime: 0,
  SessionType: 'NORMAL',
  HealthCheck: HEALTH_DEFAULTS,
};
const SETTINGS = ['HealthCheck', 'Scheduler', 'SessionExpireTime', 'SessionType', 'DeregisterTargetRst'];
const PARAMETERS = {
  DescribeQuota: [],
  DescribeLoadBalancers: ['LoadBalancerIds', 'Limit', 'Offset'],
  DescribeListeners: ['LoadBalancerId'],
  DescribeTargets: ['LoadBalancerId', 'ListenerIds'],
  DescribeTaskStatus: ['TaskId'],
  CreateListener: ['LoadBalancerId', 'Ports', 'Protocol', 'ListenerNames', 'EndPort', ...SETTINGS],
  ModifyListener: ['LoadBalancerId', 'ListenerId', ...SETTINGS],
  DeleteLoadBalancerListeners: ['LoadBalancerId', 'ListenerIds'],
  BatchRegisterTargets: ['LoadBalancerId', 'Targets'],
  BatchDeregisterTargets: ['LoadBalancerId', 'Targets'],
};

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const newListenerId = () => `lbl-${randomBytes(4).toString('hex')}`;
const lastPortOf = ({ Port, EndPort }) => EndPort || Port;
const overUdp = ({ Protocol }) => Protocol === 'UDP' || Protocol === 'QUIC';
const collide = (a, b) => overUdp(a) === overUdp(b) && a.Port <= lastPortOf(b) && b.Port <= lastPortOf(a);
const withSettings = (listener, { HealthCheck, ...rest }) => ({
  ...listener,
  ...rest,
  HealthCheck: {
    ...listener.HealthCheck,
    ...HealthCheck,
    ...(HealthCheck?.CheckPort === -1 && { CheckPort: null }),
  },
});

/** TC3-HMAC-SHA256. */
function signatureOf({ headers }, body, scope) {
  const signed = `content-type:${headers['content-type']}\nhost:${headers.host.split(':')[0]}\n`;
  const canonical = ['POST', '/', '', signed, 'content-type;host', sha256(body)].join('\n');
  const parts = [
    ...scope.split('/'),
    ['TC3-HMAC-SHA256', headers['x-tc-timestamp'], scope, sha256(canonical)].join('\n'),
  ];
  return parts
    .reduce((key, part) => createHmac('sha256', key).update(part).digest(), `TC3${SECRET_KEY}`)
    .toString('hex');
}

export class ClbDouble extends CloudDouble {
  /** The rate limit of each action, in calls a second. */
  rate = 20;
  regionQuota = 50;
  /**
   * How long a write's task runs. The write takes effect at the end, and the CLB accepts no other write until then.
   */
  taskMs = 0;
  /** How long a listener with a health check sends a new target no traffic. */
  firstHealthCheckMs = 15_000;
  /** Whether changing targets creates a task. The API's documentation does not say. */
  targetTasks = true;
  /** If set, the next task fails with this message, and has no effect. */
  nextTaskFailure: string | undefined;
  /** Targets that are listed as failed in a reply without an error. */
  readonly refusedIps = new Set<string>();
  /** Targets that silently fail to register. */
  readonly ignoredIps = new Set<string>();
  private readonly balancers = new Map();
  private readonly tasks = new Map();

  get args() {
    return [
      '--clb-endpoint',
      this.url,
      '--clb-secret-id',
      SECRET_ID,
      '--clb-secret-key',
      SECRET_KEY,
      '--clb-rate',
      String(this.rate),
    ];
  }

  /** The same settings, as BCS's environment variables. */
  get env() {
    return {
      TENCENTCLOUD_CLB_DOMAIN: this.url,
      TENCENTCLOUD_ACCESS_KEY_ID: SECRET_ID,
      TENCENTCLOUD_ACESS_KEY: SECRET_KEY,
      TENCENTCLOUD_REGION: 'ap-shanghai',
    };
  }

  /** Returns `REGION:lb-ID`. */
  addBalancer({ region = 'ap-shanghai', quota = undefined, rangeListeners = true, ...facts } = {}) {
    const number = this.balancers.size + 1;
    const LoadBalancerId = `lb-test${number}`;
    const description = {
      LoadBalancerId,
      LoadBalancerName: `edge-${number}`,
      LoadBalancerType: 'OPEN',
      LoadBalancerVips: [`192.0.2.${number}`],
      AddressIPVersion: 'ipv4',
      AddressIPv6: null,
      Forward: 1,
      Status: 1,
      ...facts,
    };
    this.balancers.set(LoadBalancerId, { region, quota, rangeListeners, description, listeners: new Map() });
    return `${region}:${LoadBalancerId}`;
  }

  listenersOn(id: string) {
    this.settle();
    return [...this.held(id).values()];
  }

  /** Adds a listener without the driver's knowledge. Returns a function that removes it. */
  addListener(
    id: string,
    protocol: string,
    port: number,
    { name = 'by-hand', target = undefined, lastPort = 0 } = {},
  ) {
    const [ip, targetPort] = target?.split(':') ?? [];
    const Targets = target
      ? [{ Type: 'ENI', PrivateIpAddresses: [ip], Port: Number(targetPort), Weight: 10 }]
      : [];
    const ListenerId = newListenerId();
    this.held(id).set(ListenerId, {
      ...LISTENER_DEFAULTS,
      ListenerId,
      ListenerName: name,
      Protocol: protocol,
      Port: port,
      EndPort: lastPort,
      Targets,
    });
    return () => this.held(id).delete(ListenerId);
  }

  addBcsListener(id: string, protocol: string, port: number, target?: string) {
    return this.addListener(id, protocol, port, {
      name: `${id.split(':')[1]}-${protocol.toLowerCase()}-${port}`,
      target,
    });
  }

  removeListener(id: string, port: number) {
    for (const listener of this.listenersOn(id))
      if (listener.Port === port) this.held(id).delete(listener.ListenerId);
  }

  /** The targets that a port sends traffic to, as comma-separated `address:port` pairs. */
  route(id: string, protocol: string, port: number) {
    const listener = this.listenersOn(id).find((one) => collide(one, { Protocol: protocol, Port: port }));
    const isServed = ({ checkedAtMs = 0 }) =>
      listener.HealthCheck.HealthSwitch === 0 || checkedAtMs <= Date.now();
    const targets = listener?.Targets.filter(isServed).map(
      (target) => `${target.PrivateIpAddresses[0]}:${target.Port + port - listener.Port}`,
    );
    return targets?.join() || undefined;
  }

  protected decode({ headers }, body) {
    return { action: headers['x-tc-action'], region: headers['x-tc-region'], input: JSON.parse(body) };
  }

  protected admit({ action, region, input }, request, body) {
    const [, id, scope = '', signature] =
      /Credential=([^/]+)\/([^,]+),.*Signature=(\w+)/.exec(request.headers.authorization) ?? [];
    if (id !== SECRET_ID) throw new ApiError('AuthFailure.SecretIdNotFound');
    if (signature !== signatureOf(request, body, scope)) throw new ApiError('AuthFailure.SignatureFailure');
    this.rule(
      request.headers['x-tc-version'] === '2018-03-17' && action in PARAMETERS,
      'InvalidAction',
      `${action} is unknown`,
    );
    for (const name of Object.keys(input))
      this.rule(PARAMETERS[action].includes(name), 'UnknownParameter', `${action} has no ${name}`);
    if (!this.takeToken(`${region} ${action}`, this.rate, this.rate))
      throw new ApiError('RequestLimitExceeded');
  }

  protected perform({ action, region, input }) {
    this.settle();
    const RequestId = randomUUID();
    const balancer = this.balancers.get(input.LoadBalancerId);
    if (PARAMETERS[action].includes('LoadBalancerId') && balancer?.region !== region)
      throw new ApiError('InvalidParameter.LBIdNotFound');
    if (action.startsWith('Describe')) return { RequestId, ...this[action](input, balancer, region) };

    if ([...this.tasks.values()].some((task) => task.balancer === balancer && task.effect))
      throw new ApiError('FailedOperation.ResourceInOperating');
    const { effect, ...reply } = this[action](input, balancer);
    if (action.startsWith('Batch') && !this.targetTasks) effect();
    else this.tasks.set(RequestId, { balancer, effect, dueMs: Date.now() + this.taskMs });
    return { RequestId, ...reply };
  }

  protected encode(response, _action, result) {
    const Response =
      result instanceof ApiError
        ? { RequestId: randomUUID(), Error: { Code: result.code, Message: result.message } }
        : result;
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ Response }));
  }

  private held(id: string) {
    return this.balancers.get(id.split(':').at(-1)).listeners;
  }

  private settle() {
    for (const task of this.tasks.values()) {
      if (!task.effect || task.dueMs > Date.now()) continue;
      [task.failure, this.nextTaskFailure] = [this.nextTaskFailure, undefined];
      if (!task.failure) task.effect();
      task.effect = undefined;
    }
  }

  private atMost(list, most, what) {
    this.rule(
      list?.length > 0 && list.length <= most,
      'InvalidParameterValue.Length',
      `${what} takes 1 to ${most}`,
    );
  }

  private listenerIn({ listeners }, id) {
    if (!listeners.has(id))
      throw new ApiError('InvalidParameter.ListenerIdNotFound', `There is no listener ${id}.`);
    return listeners.get(id);
  }

  private checkSettings(
    { Protocol, Scheduler, SessionType, SessionExpireTime, HealthCheck },
    { AddressIPVersion },
  ) {
    const rules = {
      'QUIC_CID needs UDP, WRR and IPv4':
        SessionType !== 'QUIC_CID' ||
        (Protocol === 'UDP' && Scheduler === 'WRR' && AddressIPVersion === 'ipv4'),
      'a session time needs WRR': SessionExpireTime === 0 || Scheduler === 'WRR',
      'an IPv6 CLB checks health every 5 s at most':
        AddressIPVersion === 'ipv4' || HealthCheck.IntervalTime >= 5,
    };
    for (const [rule, holds] of Object.entries(rules)) this.rule(holds, 'InvalidParameterValue', rule);
  }

  private DescribeQuota() {
    return {
      QuotaSet: [
        { QuotaId: 'TOTAL_OPEN_CLB_QUOTA', QuotaLimit: 100 },
        { QuotaId: 'TOTAL_LISTENER_QUOTA', QuotaLimit: this.regionQuota },
      ],
    };
  }

  private DescribeLoadBalancers({ LoadBalancerIds, Limit = 20, Offset = 0 }, _balancer, region) {
    this.atMost(LoadBalancerIds, 20, 'DescribeLoadBalancers');
    this.rule(Limit <= 100, 'InvalidParameterValue', 'Limit is at most 100');
    const found = LoadBalancerIds.map((id) => this.balancers.get(id)).filter((one) => one?.region === region);
    return {
      TotalCount: found.length,
      LoadBalancerSet: found.slice(Offset, Offset + Limit).map(({ description }) => description),
    };
  }

  private DescribeListeners(_input, { listeners }) {
    return { Listeners: [...listeners.values()].map(({ Targets, ...listener }) => listener) };
  }

  private DescribeTargets({ ListenerIds }, { listeners }) {
    if (ListenerIds) this.atMost(ListenerIds, 20, 'DescribeTargets');
    const chosen = [...listeners.values()].filter(
      ({ ListenerId }) => ListenerIds?.includes(ListenerId) ?? true,
    );
    return {
      Listeners: chosen.map(({ ListenerId, Targets }) => ({
        ListenerId,
        Targets: Targets.length > 0 ? Targets : null,
      })),
    };
  }

  private DescribeTaskStatus({ TaskId }) {
    const task = this.tasks.get(TaskId);
    if (!task) throw new ApiError('InvalidParameter', 'There is no such task.');
    if (task.effect) return { Status: 2 };
    return task.failure ? { Status: 1, Message: task.failure } : { Status: 0 };
  }

  private CreateListener(
    { LoadBalancerId: _, Ports, ListenerNames, ...settings },
    { listeners, quota, rangeListeners, description },
  ) {
    this.atMost(Ports, settings.EndPort ? 1 : 49, 'CreateListener');
    this.rule(
      ListenerNames.length === Ports.length && ListenerNames.every((name) => /^[\w-]{1,80}$/.test(name)),
      'InvalidParameter',
      'each port needs a name',
    );
    this.checkSettings(withSettings(LISTENER_DEFAULTS, settings), description);
    if (settings.EndPort && !rangeListeners)
      throw new ApiError('FailedOperation', 'Port ranges are not enabled.');
    if (listeners.size + Ports.length > (quota ?? this.regionQuota))
      throw new ApiError('LimitExceeded', 'Too many listeners.');
    const made = Ports.map((Port, i) =>
      withSettings(
        {
          ...LISTENER_DEFAULTS,
          ListenerId: newListenerId(),
          ListenerName: ListenerNames[i],
          Port,
          Targets: [],
        },
        settings,
      ),
    );
    if (made.some((one) => [...listeners.values()].some((other) => collide(one, other))))
      throw new ApiError('InvalidParameter.PortCheckFailed');
    return {
      ListenerIds: made.map(({ ListenerId }) => ListenerId).sort(),
      effect: () => made.forEach((one) => listeners.set(one.ListenerId, one)),
    };
  }

  private ModifyListener({ LoadBalancerId: _, ListenerId, ...settings }, balancer) {
    const listener = this.listenerIn(balancer, ListenerId);
    this.checkSettings(withSettings(listener, settings), balancer.description);
    return { effect: () => void Object.assign(listener, withSettings(listener, settings)) };
  }

  private DeleteLoadBalancerListeners({ ListenerIds = [] }, balancer) {
    if (ListenerIds.length === 0) {
      this.violations.push('DeleteLoadBalancerListeners without IDs deleted every listener');
      return { effect: () => balancer.listeners.clear() };
    }
    this.atMost(ListenerIds, 20, 'DeleteLoadBalancerListeners');
    for (const id of ListenerIds) this.listenerIn(balancer, id);
    return { effect: () => ListenerIds.forEach((id) => balancer.listeners.delete(id)) };
  }

  private BatchRegisterTargets({ Targets }, balancer) {
    this.atMost(Targets, 500, 'BatchRegisterTargets');
    const pairs = Targets.map((target) => [this.listenerIn(balancer, target.ListenerId), target]);
    const FailListenerIdSet = Targets.filter(({ EniIp }) => this.refusedIps.has(EniIp)).map(
      ({ ListenerId }) => ListenerId,
    );
    const family = balancer.description.IPv6Mode === 'IPv6FullChain' ? 6 : 4;
    this.rule(
      Targets.every(({ EniIp }) => isIP(EniIp) === family),
      'InvalidParameterValue',
      `targets must be IPv${family}`,
    );
    const checkedAtMs = Date.now() + this.firstHealthCheckMs;
    const effect = () => {
      for (const [listener, { EniIp, Port, Weight = 10 }] of pairs) {
        if (!this.refusedIps.has(EniIp) && !this.ignoredIps.has(EniIp))
          listener.Targets.push({ Type: 'ENI', PrivateIpAddresses: [EniIp], Port, Weight, checkedAtMs });
      }
    };
    return {
      FailListenerIdSet,
      Message: FailListenerIdSet.length > 0 ? 'The address is not in the VPC.' : undefined,
      effect,
    };
  }

  private BatchDeregisterTargets({ Targets }, balancer) {
    this.atMost(Targets, 500, 'BatchDeregisterTargets');
    const pairs = Targets.map((target) => [this.listenerIn(balancer, target.ListenerId), target]);
    const effect = () => {
      for (const [listener, { EniIp, InstanceId, Port }] of pairs) {
        const named = (bound) =>
          bound.Type === 'CVM' ? bound.InstanceId === InstanceId : bound.PrivateIpAddresses[0] === EniIp;
        listener.Targets = listener.Targets.filter((bound) => !named(bound) || bound.Port !== Port);
      }
    };
    return { FailListenerIdSet: [], effect };
  }
}
