import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { Inject, Injectable } from '@nestjs/common';
import { forEachYielding } from '#libs/async';
import { type Environment, FleetError, messageOf } from '#libs/service';
import { InjectEnvironment, InjectSettings } from '#libs/service/program';
import type { PemFile } from '../routes/certificates.js';
import { EndpointIndex } from '../routes/endpoints.js';
import type { Route } from '../routes/route.js';
import { serverCountOf } from '../routes/server-limit.js';
import { usesRuntimeUpdates } from '../settings/haproxy-settings.js';
import type { RouterSettings } from '../settings/settings.js';
import { findCulprits } from './bisect.js';
import { ConfigFolders } from './folders.js';
import { HaproxyProgram } from './haproxy-program.js';
import type { Generation } from './layout.js';
import { type ConfigPlan, modelOf } from './model.js';
import type { Files } from './output.js';
import { type Server, serversOf } from './servers.js';
import { STATS_LOGIN } from './stats-login.js';
import { Template } from './template.js';

/** A configuration on disk that has passed `haproxy -c`. */
export interface CheckedConfig {
  readonly generation: Generation;
  readonly files: Files;
  readonly servers: ReadonlyMap<Route, readonly Server[]>;
}

export function pemFilesOf({ routes, tls }: ConfigPlan): PemFile[] {
  const owners = tls ? [tls, ...routes] : routes;
  return owners
    .flatMap((owner) => [owner.certificate, owner.destinationCa])
    .filter((pem) => pem !== undefined);
}

export function digestOfFiles(files: Files): string {
  const hash = createHash('sha256');
  for (const [name, text] of files) hash.update(`${name}\0`).update(text);
  return hash.digest('hex');
}

/** Turns plans into checked configurations. */
@Injectable()
export class ConfigBuilder {
  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    @InjectEnvironment() private readonly env: Environment,
    @Inject(STATS_LOGIN) private readonly statsLogin: string | undefined,
    private readonly template: Template,
    private readonly program: HaproxyProgram,
    private readonly folders: ConfigFolders,
    private readonly endpoints: EndpointIndex,
  ) {}

  /** A Route whose endpoints have outgrown the router's limit gets none. The next decision rejects it. */
  serversOf(route: Route, { tls }: ConfigPlan): Server[] {
    if (serverCountOf(route, this.endpoints) > this.settings.maxServers) return [];
    return serversOf(route, this.endpoints, this.settings, tls?.destinationCa);
  }

  /** Two plans have the same digest if going from one to the other needs no reload. Undefined if the template fails. */
  async digestOf(plan: ConfigPlan): Promise<string | undefined> {
    const servers = usesRuntimeUpdates(this.settings)
      ? () => []
      : (route: Route) => this.serversOf(route, plan);
    return this.render(plan, servers).then(digestOfFiles, () => undefined);
  }

  /**
   * Gives the checked configuration, or else the Routes that make it fail. Throws if no Route is the cause.
   * `onWritten` is told how long rendering and writing took.
   */
  async build(
    plan: ConfigPlan,
    isNew: (route: Route) => boolean,
    onWritten?: (seconds: number) => void,
  ): Promise<CheckedConfig | { culprits: Map<Route, string> }> {
    const result = await this.attempt(plan, onWritten);
    if (!('fault' in result)) return result;
    const trial = async (routes: readonly Route[]): Promise<string | undefined> => {
      const tried = await this.attempt({ ...plan, routes });
      if ('fault' in tried) return tried.fault;
      await this.folders.discard(tried.generation);
      return undefined;
    };
    const baseFault = await trial([]);
    const culprits = baseFault === undefined ? await findCulprits(plan.routes, isNew, trial) : undefined;
    if (culprits?.size) return { culprits };
    const message = `${baseFault ?? result.fault} No Route is the cause: check the template and the settings.`;
    throw new FleetError('FAILED_PRECONDITION', 'INVALID_CONFIGURATION', message);
  }

  private async render(plan: ConfigPlan, servers: (route: Route) => readonly Server[]): Promise<Files> {
    // A template runs without a pause. Yielding first lets requests be answered between two runs.
    await setImmediate();
    return this.template.render(
      modelOf(plan, servers, this.settings, this.env, this.statsLogin !== undefined),
    );
  }

  private async attempt(
    plan: ConfigPlan,
    onWritten?: (seconds: number) => void,
  ): Promise<CheckedConfig | { fault: string }> {
    const { folders, program } = this;
    const startedMs = performance.now();
    const servers = new Map<Route, Server[]>();
    await forEachYielding(plan.routes, (route) => servers.set(route, this.serversOf(route, plan)));
    let files: Files;
    try {
      files = await this.render(plan, (route) => servers.get(route) ?? []);
    } catch (error) {
      return { fault: messageOf(error) };
    }
    const generation = await folders.write(files, pemFilesOf(plan));
    onWritten?.((performance.now() - startedMs) / 1000);
    let passed = false;
    try {
      const fault = await program.check(generation);
      passed = fault === undefined;
      return fault === undefined ? { generation, files, servers } : { fault };
    } finally {
      if (!passed) await folders.discard(generation);
    }
  }
}
