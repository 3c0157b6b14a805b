import { Injectable, type OnApplicationBootstrap, Optional } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { Clock, pause, Wakeup } from '#libs/async';
import { Logger } from '#libs/service';
import { BackgroundTasks, Readiness } from '#libs/service/nest';
import type { Origin } from '../targets/target.js';
import { ClusterGroups } from './cluster-groups.js';
import { FileGroups } from './file-groups.js';
import { type FoundTarget, JobTargets } from './job-targets.js';
import { type Job, type TargetGroup, withAnnotatedJobs } from './job.js';

const FILE_POLL_MS = 2000;
/** How often the first list of the cluster is checked on. A list that is empty reports no change. */
const LISTING_POLL_MS = 100;
/** A busy cluster changes all the time, so its changes are taken in batches. */
const REST_MS = 250;

/** Keeps the list of the jobs' targets current. */
@Injectable()
export class TargetDiscovery implements OnApplicationBootstrap {
  targets: readonly FoundTarget[] = [];

  private configured: readonly Job[] = [];
  private applied: readonly Job[] | undefined;
  private finders: readonly JobTargets[] = [];
  private hasClusterChanged = false;
  private nextFilePollMs = 0;
  /** Whether `targets` has had all that the cluster could give at start-up. */
  private hasListed = false;
  private readonly files: FileGroups;
  private readonly wakeup: Wakeup;
  private readonly found: Gauge<'scrape_job' | 'state'>;
  private readonly failing: Gauge<'scrape_job'>;

  constructor(
    private readonly tasks: BackgroundTasks,
    private readonly readiness: Readiness,
    private readonly clock: Clock,
    private readonly logger: Logger,
    registry: Registry,
    @Optional() private readonly cluster?: ClusterGroups,
  ) {
    this.files = new FileGroups(logger);
    this.wakeup = new Wakeup(clock);
    this.found = new Gauge({
      name: 'fleetport_gateway_discovered_targets',
      help: 'What a job has found: active targets, and candidates that are dropped, invalid or over_limit.',
      labelNames: ['scrape_job', 'state'],
      registers: [registry],
    });
    this.failing = new Gauge({
      name: 'fleetport_gateway_discovery_failing',
      help: "1 while one of a job's files or watches cannot be read, so that its targets may be out of date.",
      labelNames: ['scrape_job'],
      registers: [registry],
    });
  }

  get hasCluster(): boolean {
    return this.cluster !== undefined;
  }

  setJobs(jobs: readonly Job[]): void {
    this.configured = jobs;
    this.wakeup.notify();
  }

  /** The first page after a start must not lack targets, or their series would go stale at each restart. */
  async onApplicationBootstrap(): Promise<void> {
    await this.update();
    this.readiness.addCheck(() => (this.hasListed ? undefined : "the cluster's targets are not listed yet"));
    this.tasks.run('discovery', async (signal) => {
      while (await this.wakeup.wait(signal, this.nextPollInMs())) {
        await this.update();
        if (this.cluster) await pause(this.clock, REST_MS, signal);
      }
    });
  }

  private nextPollInMs(): number {
    if (!this.hasListed) return LISTING_POLL_MS;
    return this.finders.length > 0 ? Math.max(1, this.nextFilePollMs - this.clock.monotonicMs()) : Infinity;
  }

  private async update(): Promise<void> {
    const hasNewJobs = this.applied !== this.configured;
    if (hasNewJobs) this.applyJobs();
    const jobs = this.finders.map(({ job }) => job);
    let haveFilesChanged = false;
    if (hasNewJobs || this.clock.monotonicMs() >= this.nextFilePollMs) {
      this.nextFilePollMs = this.clock.monotonicMs() + FILE_POLL_MS;
      haveFilesChanged = await this.files.refresh(jobs.flatMap(({ filePatterns }) => filePatterns));
    }
    // A cluster that refuses us must not keep the other targets from being served.
    const isListing = jobs.some((job) =>
      job.kubernetes.some((config) => this.cluster?.stateOf(config) === 'listing'),
    );
    if (hasNewJobs || haveFilesChanged || this.hasClusterChanged) await this.findTargets();
    this.hasListed ||= !isListing;
    this.failing.reset();
    for (const job of jobs) this.failing.set({ scrape_job: job.name }, Number(this.isFailing(job)));
  }

  private applyJobs(): void {
    this.applied = this.configured;
    const jobs = this.cluster ? withAnnotatedJobs(this.configured) : this.configured;
    this.finders = jobs.map(
      (job) =>
        new JobTargets(job, (source, problem) =>
          this.logger.warn(
            { job: job.name, source, problem },
            'a discovered target is not valid, and is left out',
          ),
        ),
    );
    this.cluster?.watch(
      jobs.flatMap(({ kubernetes }) => kubernetes),
      () => {
        this.hasClusterChanged = true;
        this.wakeup.notify();
      },
    );
  }

  private async findTargets(): Promise<void> {
    this.hasClusterChanged = false;
    const results = [];
    for (const finder of this.finders)
      results.push({ job: finder.job, ...(await finder.find(this.groupsOf(finder.job))) });
    this.targets = results.flatMap(({ targets }) => targets);
    this.found.reset();
    for (const { job, counts } of results) {
      for (const [state, count] of Object.entries(counts))
        this.found.set({ scrape_job: job.name, state }, count);
    }
  }

  private *groupsOf({ staticGroups, filePatterns, kubernetes }: Job): Generator<[TargetGroup, Origin], void> {
    for (const group of staticGroups) yield [group, 'file'];
    for (const group of filePatterns.flatMap((pattern) => this.files.groupsOf(pattern)))
      yield [group, 'file_sd'];
    for (const config of kubernetes)
      for (const group of this.cluster?.groupsOf(config) ?? []) yield [group, 'kubernetes'];
  }

  private isFailing({ filePatterns, kubernetes }: Job): boolean {
    return (
      filePatterns.some((pattern) => this.files.isFailing(pattern)) ||
      kubernetes.some((config) => this.cluster?.stateOf(config) === 'failing')
    );
  }
}
