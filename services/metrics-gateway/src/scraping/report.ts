import type { Pacer } from '#libs/service/pacer';
import type { Exposition } from '../exposition/family.js';
import { parsePage } from '../exposition/parse.js';
import { trustingRules } from '../exposition/read-rules.js';
import type { Label } from '../exposition/sample.js';
import type { Reading } from './scraper.js';

function gauge(name: string, help: string, value: number, labels = ''): string {
  return `# HELP ${name} ${help}\n# TYPE ${name} gauge\n${name}${labels} ${value}\n`;
}

/** A page that the gateway wrote itself, as one more source of the merge. */
export function ownPage(text: Buffer, labels: readonly Label[], pacer: Pacer): Promise<Exposition> {
  return parsePage({ format: 'text', chunks: [text] }, trustingRules(labels), pacer);
}

/** The series that Prometheus would add about a scrape, and the reason for a failure. */
export function reportOf({ status, labels, protocol }: Reading, pacer: Pacer): Promise<Exposition> {
  const { failure, seconds, samples } = status;
  const families = [
    gauge('up', '1 if the target was read in full, and 0 if not.', failure ? 0 : 1),
    gauge('scrape_duration_seconds', 'How long reading the target took.', seconds),
    gauge('scrape_samples_scraped', 'How many samples the target gave.', samples),
    gauge(
      'fleetport_gateway_target_info',
      "Always 1. It tells the gateway's targets from those that Prometheus scrapes itself.",
      1,
      `{protocol="${protocol}"}`,
    ),
  ];
  if (failure) {
    const help = 'Present while a target is down; the reason says why.';
    families.push(gauge('fleetport_gateway_target_error', help, 1, `{reason="${failure.reason}"}`));
  }
  return ownPage(Buffer.from(families.join('')), labels, pacer);
}
