import { createHash } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import { answerRequests, forEachYielding } from '#libs/async';
import { type Environment, FleetError, messageOf } from '#libs/service';
import { InjectEnvironment, InjectSettings } from '#libs/service/program';
import { EndpointIndex } from '../routes/endpoints.js';
import type { Route } from '../routes/route.js';
import { endpointsOf, serverCountOf, type WeightedEndpoint } from '../routes/weights.js';
import type { RouterSettings } from '../settings/settings.js';
import { findCulprits, type Trial } from './bisect.js';
import { certificateFilesOf, pemFilesOf } from './certificate-files.js';
import { cookieMapOf } from './cookies.js';
import { ConfigFolders } from './folders.js';
import { HaproxyProgram } from './haproxy-program.js';
import { COOKIE_MAP, type Generation } from './layout.js';
import { modelOf } from './model.js';
import type { ConfigPlan } from './plan.js';
import type { Files } from './output.js';
import { type Server, serversOf } from './servers.js';
import { STATS_LOGIN } from './stats-login.js';
import { Template } from './template.js';
import { keepsServerLines, mutualTlsFault } from './template-checks.js';

/** A configuration on disk. */
export interface WrittenConfig {
  readonly generation: Generation;
  readonly files: Files;
  readonly servers: ReadonlyMap<Route, readonly Server[]>;
}

export function digestOfFiles(files: Files): string {
  const hash = createHash('sha256');
  for (const [name, text] of files) hash.update(`${name}\0`).update(text);
  return hash.digest('hex');
}

/** Endpoints of each kind that a template might treat differently. */
function sampleEndpointsOf({ services }: Route): WeightedEndpoint[] {
  return services.flatMap(({ name: service }) => [
    { service, ip: '192.0.2.1', port: 8080, portName: 'http', pod: 'sample', h2c: false, weight: 1 },
    { service, ip: '2001:db8::1', port: 8081, portName: '', pod: undefined, h2c: true, weight: 2 },
  ]);
}

/** Turns plans into configurations, and finds the Routes that make one fail. */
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
  serversOf(route: Route, plan: ConfigPlan): Server[] {
    if (serverCountOf(route, this.endpoints) > this.settings.maxServers) return [];
    return serversOf(route, endpointsOf(route, this.endpoints), this.settings, plan);
  }

  /** Completes a plan. Runtime commands bypass a user's template, so it is tried with sample servers first. */
  async planOf(contents: Omit<ConfigPlan, 'runtimeUpdates'>): Promise<ConfigPlan> {
    const { runtimeUpdates, template } = this.settings;
    const plan = { ...contents, runtimeUpdates: runtimeUpdates ?? true };
    if (runtimeUpdates !== undefined || template === undefined) return plan;
    const samples = new Map<string, Server[]>();
    await forEachYielding(plan.routes, (route) =>
      samples.set(route.backend, serversOf(route, sampleEndpointsOf(route), this.settings, plan)),
    );
    try {
      const without = await this.render(plan, () => []);
      const withSamples = await this.render(plan, ({ backend }) => samples.get(backend) ?? []);
      return { ...plan, runtimeUpdates: await keepsServerLines(without, withSamples, samples) };
    } catch {
      // `build` reports the failure, and finds the Route that causes it.
      return { ...plan, runtimeUpdates: false };
    }
  }

  /** Two plans have the same digest if going from one to the other needs no reload. Undefined if the template fails. */
  async digestOf(plan: ConfigPlan): Promise<string | undefined> {
    const servers = plan.runtimeUpdates ? () => [] : (route: Route) => this.serversOf(route, plan);
    return this.render(plan, servers).then(digestOfFiles, () => undefined);
  }

  /** Renders a configuration into a new folder, with no check by HAProxy. */
  async write(plan: ConfigPlan): Promise<WrittenConfig | { fault: string }> {
    const servers = new Map<Route, Server[]>();
    await forEachYielding(plan.routes, (route) => servers.set(route, this.serversOf(route, plan)));
    let files: Files;
    try {
      files = await this.render(plan, (route) => servers.get(route) ?? []);
    } catch (error) {
      return { fault: messageOf(error) };
    }
    const unsafe = mutualTlsFault(files, this.settings, plan.tls?.clientCrl !== undefined);
    if (unsafe) return { fault: unsafe };
    const allFiles = new Map(files).set(COOKIE_MAP, cookieMapOf(servers));
    return { generation: await this.folders.write(allFiles, pemFilesOf(plan)), files, servers };
  }

  /** Gives a configuration that passes `haproxy -c`, or else the Routes that make it fail. Throws if no Route is the cause. */
  async build(
    plan: ConfigPlan,
    isNew: (route: Route) => boolean,
  ): Promise<WrittenConfig | { culprits: Map<Route, string> }> {
    const result = await this.attempt(plan);
    if (!('fault' in result)) return result;
    const trial = this.trialOf(plan);
    const baseFault = await trial([]);
    const culprits = baseFault === undefined ? await findCulprits(plan.routes, isNew, trial) : undefined;
    if (culprits?.size) return { culprits };
    const message = `${baseFault ?? result.fault} No Route is the cause: check the template and the settings.`;
    throw new FleetError('FAILED_PRECONDITION', 'INVALID_CONFIGURATION', message);
  }

  /** A certificate that HAProxy has refused is not tried again, because a thousand paths of one Ingress may share it. */
  private trialOf(whole: ConfigPlan): Trial<Route> {
    const faultsOfCertificates = new Map<string | undefined, string>();
    return async (routes) => {
      const known = routes.find(({ certificate }) => faultsOfCertificates.has(certificate?.name));
      if (known) return faultsOfCertificates.get(known.certificate?.name);
      const plan = { ...whole, routes };
      const tried = await this.attempt(plan);
      if (!('fault' in tried)) {
        await this.folders.discard(tried.generation);
        return undefined;
      }
      const [only] = routes.length === 1 ? certificateFilesOf(plan) : [];
      if (only && tried.fault.includes(only[1].name)) faultsOfCertificates.set(only[0], tried.fault);
      return tried.fault;
    };
  }

  private async render(plan: ConfigPlan, servers: (route: Route) => readonly Server[]): Promise<Files> {
    await answerRequests();
    const model = modelOf(plan, servers, this.settings, this.env, this.statsLogin !== undefined);
    await answerRequests();
    const files = await this.template.render(model);
    await answerRequests();
    return files;
  }

  private async attempt(plan: ConfigPlan): Promise<WrittenConfig | { fault: string }> {
    const config = await this.write(plan);
    if ('fault' in config) return config;
    let passed = false;
    try {
      const fault = await this.program.check(config.generation);
      passed = fault === undefined;
      return fault === undefined ? config : { fault };
    } finally {
      if (!passed) await this.folders.discard(config.generation);
    }
  }
}
