import { isDeepStrictEqual } from 'node:util';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { type CommonSettings, FleetError, invalidSetting, Logger, quote } from '#libs/service';
import { FileWatcher, InjectSettings } from '#libs/service/nest';
import { Store, type View, type WriteOptions } from '#libs/store';
import { TargetDiscovery } from '../discovery/target-discovery.js';
import type { GatewaySettings } from '../settings.js';
import { ActiveTarget } from './active-target.js';
import { loadKey } from './key-file.js';
import type { SealingKey } from './sealing.js';
import {
  isUnsealed,
  putTarget,
  removeTarget,
  rowOf,
  specIn,
  type TargetRow,
  TARGETS,
} from './stored-targets.js';
import type { Origin, TargetSpec } from './target.js';

/** The targets from flags, the config file, the API and discovery. A target that has not changed keeps its status. */
@Injectable()
export class TargetCatalog implements OnModuleInit {
  private fromFile: readonly TargetSpec[] = [];
  private targets = new Map<string, ActiveTarget>();
  private key: SealingKey | undefined;
  private readonly storedTargets = new WeakMap<TargetRow, ActiveTarget>();

  constructor(
    @InjectSettings() private readonly settings: GatewaySettings & CommonSettings,
    private readonly store: Store,
    private readonly files: FileWatcher,
    private readonly discovery: TargetDiscovery,
    private readonly registry: Registry,
    private readonly logger: Logger,
  ) {}

  /** Checks the flags, encrypts the credentials of format 1, and loads the config file now and after each change. */
  async onModuleInit(): Promise<void> {
    const { config: file, target: fromFlags } = this.settings;
    const flagNames = fromFlags.map(({ name }) => name);
    const twice = flagNames.find((name, index) => flagNames.indexOf(name) < index);
    if (twice)
      throw invalidSetting(`--target names ${quote(twice)} twice. Give each target a name of its own.`);

    await this.sealStoredCredentials();

    const reloadSucceeded = new Gauge({
      name: 'fleetport_gateway_config_last_reload_successful',
      help: '0 while the config file on disk is refused and an earlier version is in use.',
      registers: [this.registry],
    });
    reloadSucceeded.set(1);
    if (file === undefined) return;
    // A gateway without a config file does not need to load zod and the YAML parser.
    const { parseConfig } = await import('./config-file.js');
    await this.files.watch({
      flags: '--config',
      paths: [file],
      parse: ([content = Buffer.alloc(0)]) =>
        parseConfig(content, file, { flagNames, hasCluster: this.discovery.hasCluster }),
      use: ({ targets, jobs }) => {
        this.fromFile = targets;
        this.discovery.setJobs(jobs);
      },
      onChecked: (isInUse) => reloadSucceeded.set(Number(isInUse)),
    });
  }

  /**
   * The targets in order of precedence: flags, the config file, stored targets by name, then discovered ones. This reads only memory, so
   * it works while the database is down.
   */
  known(): Promise<ActiveTarget[]> {
    return this.store.peek((view) => this.targetsIn(view));
  }

  /** Like `known`, but first catches up with what other replicas have stored. */
  latest(): Promise<ActiveTarget[]> {
    return this.store.read((view) => this.targetsIn(view));
  }

  async apply(spec: TargetSpec, options: WriteOptions): Promise<void> {
    this.refuseIfConfigured(spec.name);
    const replaced = await this.store.write((tx) => putTarget(tx, spec, this.key), options);
    if (replaced?.sealed && !options.dryRun) await this.eraseHistory();
  }

  /** Removes a stored target, even one that is hidden by a flag or a config file entry of the same name. */
  async delete(name: string, options: WriteOptions): Promise<boolean> {
    const deleted = await this.store.write((tx) => removeTarget(tx, name), options);
    if (!deleted) this.refuseIfConfigured(name);
    if (deleted?.sealed && !options.dryRun) await this.eraseHistory();
    return deleted !== undefined;
  }

  private async sealStoredCredentials(): Promise<void> {
    const key = (this.key = await loadKey(this.settings));
    await this.store.write((tx) => {
      for (const { spec } of [...tx.rows(TARGETS)].filter(isUnsealed)) tx.put(TARGETS, rowOf(spec, key));
    });
    // This runs at every start, as the last process may have ended between a write and its erasure.
    await this.eraseHistory();
  }

  /** The change itself has been made, so a failure here must not fail it. */
  private eraseHistory(): Promise<void> {
    return this.store
      .eraseHistory()
      .catch((err: unknown) =>
        this.logger.warn({ err }, 'old credentials stay in the database until the next start or deletion'),
      );
  }

  private storedTargetOf(row: TargetRow): ActiveTarget {
    const known = this.storedTargets.get(row);
    if (known) return known;
    const spec = specIn(row, this.key);
    const target = new ActiveTarget(spec ?? row.spec, 'api', { isLocked: !spec });
    this.storedTargets.set(row, target);
    return target;
  }

  private refuseIfConfigured(name: string): void {
    const isIn = (specs: readonly TargetSpec[]): boolean => specs.some((spec) => spec.name === name);
    const places = {
      'a --target flag': this.settings.target,
      'the --config file': this.fromFile,
      'a job that discovers targets': this.discovery.targets.map(({ spec }) => spec),
    };
    const [place] = Object.entries(places).find(([, specs]) => isIn(specs)) ?? [];
    if (place === undefined) return;
    const message = `Target ${quote(name)} comes from ${place}. Change it there.`;
    throw new FleetError('FAILED_PRECONDITION', 'TARGET_IS_CONFIGURED', message, { name });
  }

  private targetsIn(view: View): ActiveTarget[] {
    const stored = [...view.rows(TARGETS)].sort((a, b) => (a.id < b.id ? -1 : 1));
    const next = new Map<string, ActiveTarget>();
    const add = (spec: TargetSpec, origin: Origin): void => {
      if (next.has(spec.name)) return;
      const last = this.targets.get(spec.name);
      const isSame = last?.origin === origin && isDeepStrictEqual(last.spec, spec);
      next.set(spec.name, isSame ? last : new ActiveTarget(spec, origin));
    };
    for (const spec of this.settings.target) add(spec, 'flag');
    for (const spec of this.fromFile) add(spec, 'file');
    for (const row of stored) if (!next.has(row.id)) next.set(row.id, this.storedTargetOf(row));
    for (const { spec, origin } of this.discovery.targets) add(spec, origin);
    this.targets = next;
    return [...next.values()];
  }
}

export function targetNamed(name: string, targets: readonly ActiveTarget[]): ActiveTarget {
  const target = targets.find(({ spec }) => spec.name === name);
  if (!target) throw targetNotFound(name);
  return target;
}

export function targetNotFound(name: string): FleetError {
  const message = `There is no target ${quote(name)}. List them with "fleetport get targets".`;
  return new FleetError('NOT_FOUND', 'TARGET_NOT_FOUND', message);
}
