import { Clock } from '#libs/async';
import * as api from '#libs/contracts/ports';
import { Access, GrpcController, InjectSettings, InNamespaces, type RpcCall } from '#libs/service/nest';
import { Store, type Transaction, type WriteOptions } from '#libs/store';
import { allocate, unappliedFields } from '../bindings/allocate.js';
import { AllocationBarrier } from '../bindings/allocation-barrier.js';
import { type Binding, BINDINGS, BINDINGS_IN_ORDER } from '../bindings/binding.js';
import { release, renew, setTarget, update } from '../bindings/change.js';
import { retryWrite } from '../bindings/retry-write.js';
import { noteAlive } from '../bindings/uptime.js';
import { bindingNotFound, invalidRequest } from '../errors.js';
import type { Settings } from '../settings.js';
import { bindingWatch } from './binding-watch.js';
import { decodeAddress, decodeAllocation, decodeDurationMs, decodeId, decodeUpdate } from './decode.js';
import { encodeBinding } from './encode.js';
import { ForwardingWaiter } from './forwarding-waiter.js';
import { decodeScope, listedIn, namedIn, pageIn } from './listing.js';
import { decodeSlotFilter, narrowed } from './slot-filter.js';

@GrpcController(api.PortAllocatorServiceService, api.descriptors)
export class BindingsController {
  constructor(
    private readonly store: Store,
    private readonly waiter: ForwardingWaiter,
    private readonly barrier: AllocationBarrier,
    private readonly clock: Clock,
    @InjectSettings() private readonly settings: Settings,
  ) {}

  @Access('write')
  @InNamespaces(namedIn)
  async allocate(request: api.AllocateRequest, { signal }: RpcCall): Promise<api.Binding> {
    const allocation = decodeAllocation(request, this.settings.coolDown);
    await this.barrier.waitUntilOpen();
    let warnings: string[] = [];
    const decide = (tx: Transaction, nowMs: number): Binding => {
      const binding = allocate(tx, allocation, nowMs);
      warnings = unappliedFields(binding, allocation);
      return binding;
    };
    const write = (): Promise<api.Binding> => this.change(decide, { dryRun: request.dryRun, signal });
    const reply = await retryWrite(write, { store: this.store, clock: this.clock, signal });
    return warnings.length > 0 ? { ...reply, warnings } : reply;
  }

  @Access('write')
  @InNamespaces(namedIn)
  setTarget(request: api.SetTargetRequest, { signal }: RpcCall): Promise<api.Binding> {
    const ref = { id: decodeId(request), uid: request.uid };
    const address = decodeAddress(request.targetAddress);
    return this.change((tx, nowMs) => setTarget(tx, ref, address, nowMs), { dryRun: request.dryRun, signal });
  }

  @Access('write')
  @InNamespaces(namedIn)
  renewBinding(request: api.RenewBindingRequest, { signal }: RpcCall): Promise<api.Binding> {
    const ref = { id: decodeId(request), uid: request.uid };
    if (ref.uid === '') throw invalidRequest('uid', 'It is missing. Give the one that Allocate returned.');
    const ttlMs = decodeDurationMs('ttl', request.ttl);
    if (request.ttl && ttlMs === 0)
      throw invalidRequest('ttl', 'It is 0s. Give more, or call Release or SetTarget to end it.');
    return this.change((tx, nowMs) => renew(tx, ref, ttlMs, nowMs), { dryRun: request.dryRun, signal });
  }

  @Access('write')
  @InNamespaces(namedIn)
  updateBinding(request: api.UpdateBindingRequest, { signal }: RpcCall): Promise<api.Binding> {
    const [ref, change] = [{ id: decodeId(request), uid: request.uid }, decodeUpdate(request)];
    return this.change((tx, nowMs) => update(tx, ref, change, nowMs), { dryRun: request.dryRun, signal });
  }

  @Access('write')
  @InNamespaces(namedIn)
  async release(request: api.ReleaseRequest, { signal }: RpcCall): Promise<api.ReleaseResponse> {
    const ref = { id: decodeId(request), uid: request.uid };
    const { released, keptUntilMs } = await this.store.write(
      (tx) => release(tx, ref, request.skipKeep, noteAlive(tx, this.clock.nowMs())),
      { dryRun: request.dryRun, signal },
    );
    return { released, keptUntil: keptUntilMs === null ? undefined : new Date(keptUntilMs) };
  }

  @Access('read')
  @InNamespaces(namedIn)
  getBinding(request: api.GetBindingRequest): Promise<api.Binding> {
    const id = decodeId(request);
    return this.store.read((view) => {
      const binding = view.get(BINDINGS, id);
      if (!binding) throw bindingNotFound(id);
      return encodeBinding(view, binding);
    });
  }

  @Access('read')
  @InNamespaces(listedIn)
  listBindings(request: api.ListBindingsRequest): Promise<api.ListBindingsResponse> {
    const [scope, filter] = [decodeScope('bindings', request), decodeSlotFilter(request)];
    return this.store.read((view) => {
      const { items, nextPageToken } = pageIn(
        view.index(BINDINGS_IN_ORDER),
        narrowed(view, scope, filter),
        request,
      );
      return { bindings: items.map((binding) => encodeBinding(view, binding)), nextPageToken };
    });
  }

  @Access('read')
  @InNamespaces(listedIn)
  async *watchBindings(request: api.WatchBindingsRequest, call: RpcCall): AsyncGenerator<api.BindingEvent> {
    const watch = bindingWatch(request, () => this.store.revision);
    for await (const events of this.store.watch(watch, call.signal)) yield* events;
  }

  private async change(
    decide: (tx: Transaction, nowMs: number) => Binding,
    options: WriteOptions,
  ): Promise<api.Binding> {
    const decideAndEncode = (tx: Transaction) => {
      const binding = decide(tx, noteAlive(tx, this.clock.nowMs()));
      return { binding, reply: encodeBinding(tx, binding), isPending: this.waiter.isPending(tx, binding) };
    };
    const { binding, reply, isPending } = await this.store.write(decideAndEncode, options);
    return isPending && !options.dryRun ? ((await this.waiter.wait(binding, encodeBinding)) ?? reply) : reply;
  }
}
