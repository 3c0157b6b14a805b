import { Controller } from '@nestjs/common';
import { Clock } from '#libs/async';
import { sameJson } from '#libs/json';
import { type Admission, type AdmissionRequest, keyOf, Review, ReviewDeadline, Webhook } from '#libs/kube';
import { POOL_ANNOTATIONS } from '#libs/manifests/pool-annotations';
import { FleetError } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import { Store, type Transaction } from '#libs/store';
import { DriverSet } from '../../drivers/driver-set.js';
import { attempt } from '../../errors.js';
import { applyPools, deletePool } from '../../pools/apply-pools.js';
import { POOLS } from '../../pools/pool.js';
import { cautionsFor } from '../../pools/status.js';
import type { Settings } from '../../settings.js';
import { ANNOTATIONS, type PortPool } from '../bcs.js';
import { describeRefusal, forcedBy, readSpec } from '../pool-spec.js';

function validatedPartOf(object: PortPool): unknown {
  return [object.spec, POOL_ANNOTATIONS.map((key) => object.metadata.annotations?.[key])];
}

@Controller()
export class ValidationController {
  constructor(
    private readonly store: Store,
    private readonly drivers: DriverSet,
    private readonly clock: Clock,
    @InjectSettings() private readonly settings: Settings,
  ) {}

  /** Refuses a new PortPool, an edit or a deletion if a dry run of that change in the store is refused. */
  @Webhook('/validate-pools')
  async validatePool(
    @Review() request: AdmissionRequest<PortPool>,
    @ReviewDeadline() signal: AbortSignal,
  ): Promise<Admission<PortPool>> {
    const { object, oldObject } = request;
    // Other edits always pass, so that even a pool whose spec is refused can have its finalizers removed.
    if (object && oldObject && sameJson(validatedPartOf(object), validatedPartOf(oldObject))) return {};
    try {
      return { warnings: await this.store.write((tx) => this.change(tx, request), { dryRun: true, signal }) };
    } catch (error) {
      if (!(error instanceof FleetError)) throw error;
      throw new FleetError(error.code, error.reason, describeRefusal(error));
    }
  }

  /** Never refuses a node, but warns whoever annotates a node that it gets no ports. */
  @Webhook('/validate-nodes')
  validateNode(@Review() { object }: AdmissionRequest): Admission {
    if (object?.metadata.annotations?.[ANNOTATIONS.enabled] === undefined) return {};
    return { warnings: ['Nodes get no ports from port pools. Annotate a pod instead, with PORT/hostport.'] };
  }

  /** Makes the change under review, and returns its warnings. */
  private change(tx: Transaction, { object, oldObject, namespace }: AdmissionRequest<PortPool>): string[] {
    if (!object) {
      const id = keyOf({ namespace, name: oldObject?.metadata.name });
      if (tx.get(POOLS, id)?.origin === 'cluster') deletePool(tx, id, 'cluster');
      return [];
    }
    const metadata = { ...object.metadata, namespace };
    const { spec, warnings } = readSpec({ ...object, metadata }, this.drivers);
    // A PortPool of the same name may have just been deleted, and still be in the database.
    if (!oldObject && tx.get(POOLS, spec.id)?.origin === 'cluster')
      attempt(tx, () => deletePool(tx, spec.id, 'cluster'));
    const { allowProtocolOverlap } = this.settings;
    const isForced = forcedBy(object, this.drivers);
    applyPools(tx, [spec], { origin: 'cluster', allowProtocolOverlap, isForced, nowMs: this.clock.nowMs() });
    return [...warnings, ...new Set(spec.items.flatMap((item) => cautionsFor(tx, item)))];
  }
}
