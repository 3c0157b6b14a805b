import type { Relabeling } from '../exposition/read-rules.js';
import type { Label } from '../exposition/sample.js';
import type { TargetSpec } from '../targets/target.js';

/** How the targets of a job are read. */
export type ScrapeSettings = Omit<TargetSpec, 'name' | 'url' | 'labels'>;

/** What `static_configs` and the files of `file_sd_configs` list, and what a pod or an EndpointSlice gives. */
export interface TargetGroup {
  /** Names the file or object in messages. */
  readonly source: string;
  /** The Kubernetes namespace. Namespaces get equal shares of a job that has too many targets. */
  readonly namespace?: string;
  /** The labels of each candidate for a target, including `__address__`. A later label replaces an earlier one. */
  candidates(): Iterable<readonly Label[]>;
}

export const KUBERNETES_ROLES = ['pod', 'endpointslice'] as const;
export const SELECTOR_ROLES = [...KUBERNETES_ROLES, 'service'] as const;
export type SelectorRole = (typeof SELECTOR_ROLES)[number];

/** An entry of `kubernetes_sd_configs`. */
export interface KubernetesConfig {
  readonly role: (typeof KUBERNETES_ROLES)[number];
  /** With none of these, and without `ownNamespace`, all namespaces are watched. */
  readonly namespaces: readonly string[];
  readonly ownNamespace: boolean;
  readonly selectors: readonly {
    readonly role: SelectorRole;
    readonly label?: string | undefined;
    readonly field?: string | undefined;
  }[];
}

/** An entry of `scrape_configs`. */
export interface Job {
  readonly name: string;
  readonly scheme: string;
  readonly metricsPath: string;
  readonly params: Readonly<Record<string, readonly string[]>>;
  readonly settings: ScrapeSettings;
  readonly relabeling: Relabeling | undefined;
  /** Whether the `prometheus.io/*` annotations choose the targets from Kubernetes, before relabeling. */
  readonly usesAnnotations: boolean;
  readonly targetLimit: number;
  readonly staticGroups: readonly TargetGroup[];
  /** Absolute paths, whose last part may hold a `*`. */
  readonly filePatterns: readonly string[];
  readonly kubernetes: readonly KubernetesConfig[];
}

export const JOB_DEFAULTS: Omit<Job, 'name'> = {
  scheme: 'http',
  metricsPath: '/metrics',
  params: {},
  settings: {},
  relabeling: undefined,
  usesAnnotations: false,
  targetLimit: 10_000,
  staticGroups: [],
  filePatterns: [],
  kubernetes: [],
};

function annotatedJob(name: string, role: KubernetesConfig['role']): Job {
  const kubernetes = [{ role, namespaces: [], ownNamespace: false, selectors: [] }];
  return { ...JOB_DEFAULTS, name, usesAnnotations: true, kubernetes };
}

const ANNOTATED_JOBS = [
  annotatedJob('kubernetes-pods', 'pod'),
  annotatedJob('kubernetes-service-endpoints', 'endpointslice'),
];

/** A gateway that has a cluster, and no job that says what to find in it, reads whatever is annotated. */
export function withAnnotatedJobs(jobs: readonly Job[]): readonly Job[] {
  if (jobs.some(({ kubernetes }) => kubernetes.length > 0)) return jobs;
  return [...jobs, ...ANNOTATED_JOBS.filter((added) => jobs.every(({ name }) => name !== added.name))];
}
