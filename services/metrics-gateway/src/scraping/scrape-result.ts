import type { Exposition } from '../exposition/family.js';
import { type ParsedPage, parseOwnPage } from '../exposition/page-parser.js';
import type { ActiveTarget, InstanceStatus } from '../targets/active-target.js';

/** The result of scraping one instance of a target. */
export interface ScrapeResult {
  readonly target: ActiveTarget;
  readonly status: InstanceStatus;
  readonly report: Exposition;
  /** The instance's page. Another gateway has a second one, of its targets. */
  readonly pages: readonly ParsedPage[];
}

function gauge(name: string, help: string, value: number, labels = ''): string {
  return `# HELP ${name} ${help}\n# TYPE ${name} gauge\n${name}${labels} ${value}\n`;
}

/** The series that Prometheus would add about a scrape, and the reason for a failure. */
export function reportOf(
  target: ActiveTarget,
  status: InstanceStatus,
  pages: readonly ParsedPage[],
): Exposition {
  const { failure, seconds, samples } = status;
  const families = [
    gauge('up', '1 if the target was read in full, and 0 if not.', failure ? 0 : 1),
    gauge('scrape_duration_seconds', 'How long reading the target took.', seconds),
    gauge('scrape_samples_scraped', 'How many samples the target gave.', samples),
    gauge(
      'fleetport_gateway_target_info',
      "Always 1. It tells the gateway's targets from those that Prometheus scrapes itself.",
      1,
      `{protocol="${target.location.protocol}"}`,
    ),
  ];
  if (target.spec.metricRelabeling) {
    const kept = failure ? 0 : pages.reduce((sum, { dropped }) => sum - dropped, samples);
    families.push(gauge('scrape_samples_post_metric_relabeling', 'How many samples relabeling kept.', kept));
  }
  if (failure) {
    const help = 'Present while a target is down; the reason says why.';
    families.push(gauge('fleetport_gateway_target_error', help, 1, `{reason="${failure.reason}"}`));
  }
  return parseOwnPage(Buffer.from(families.join('')), target.labelsOf(status.instance));
}
