import { isBad, type Row, type Section, toneOf } from '#libs/overview';
import type { ServiceName } from '#libs/service';

const DAY_MS = 86_400_000;
const CERTIFICATE_WARNING_DAYS = 14;
/** For each table, so that a fleet's outage does not bury the other findings. */
const MAX_FINDINGS = 100;
/** In the other tables a warning marks ordinary work, such as a held change. */
const SECTIONS_THAT_WARN = ['routers', 'namespaces', 'stores'];

export interface CheckResult {
  readonly subject: string;
  readonly result: 'ok' | 'warning' | 'problem';
  readonly message: string;
}

interface Sample {
  readonly labels: Readonly<Record<string, string>>;
  readonly value: number;
}

/** Reads one metric from a page. It handles only the text that Fleetport's own services write. */
function samplesOf(page: string, name: string): Sample[] {
  return [...page.matchAll(new RegExp(`^${name}(\\{.*\\})? (\\S+)$`, 'gm'))].map(([, labels = '', value]) => {
    const pairs = [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)];
    const entries = pairs.map(
      ([, label = '', text = '']) => [label, text.replace(/\\(["\\])/g, '$1')] as const,
    );
    return { labels: Object.fromEntries(entries), value: Number(value) };
  });
}

const valueOf = (page: string, name: string): number | undefined => samplesOf(page, name)[0]?.value;

export function diagnoseNode(version: string): CheckResult {
  const [major = 0, minor = 0] = version.split('.').map(Number);
  if (major > 20 || (major === 20 && minor >= 20)) return { subject: 'node', result: 'ok', message: version };
  const message = `${version} is too old. Install Node 20.20 or later.`;
  return { subject: 'node', result: 'problem', message };
}

/** federation-join is ready even if NeuVector's controller is down, so only its metrics show such a problem. */
function neuVectorProblemIn(page: string): string | undefined {
  const login = samplesOf(page, 'fleetport_neuvector_login_state').find(
    ({ labels, value }) => value === 1 && !['untried', 'accepted'].includes(labels.state ?? ''),
  )?.labels;
  if (login)
    return `The ${login.credentials ?? ''}'s login to NeuVector is in the state ${login.state ?? ''}.`;
  if (valueOf(page, 'fleetport_neuvector_up') === 0) return "NeuVector's controller gives no metrics.";
  const missing = samplesOf(page, 'fleetport_neuvector_source_up').filter(({ value }) => value === 0);
  if (missing.length === 0) return undefined;
  return `These NeuVector metrics are missing: ${missing.map(({ labels }) => labels.source).join(', ')}.`;
}

/** Checks a service's state, as its own metrics page reports it. */
export function diagnoseService(
  subject: ServiceName,
  page: string,
  ourVersion: string,
  nowMs: number,
): CheckResult[] {
  const { program = 'another program', version = '' } =
    samplesOf(page, 'fleetport_build_info')[0]?.labels ?? {};
  if (program !== subject) {
    return [
      { subject, result: 'problem', message: `Its address is answered by ${program}. Correct the address.` },
    ];
  }
  const checks: CheckResult[] = [];
  const add = (result: CheckResult['result'], message: string): number =>
    checks.push({ subject, result, message });
  for (const { labels } of samplesOf(page, 'fleetport_not_ready'))
    add('problem', `Not ready: ${labels.reason ?? ''}.`);
  if (valueOf(page, 'fleetport_store_up') === 0)
    add('problem', "Its last access to the database failed. The service's log has the cause.");
  if (valueOf(page, 'fleetport_gateway_config_last_reload_successful') === 0)
    add(
      'problem',
      "Its config file is refused, and it would not start again. The service's log has the line.",
    );
  const neuVectorProblem = neuVectorProblemIn(page);
  if (neuVectorProblem) add('problem', `${neuVectorProblem} The service's log has the cause.`);
  const expirySeconds = valueOf(page, 'fleetport_tls_certificate_expiry_timestamp_seconds') ?? Infinity;
  const daysLeft = Math.floor((expirySeconds * 1000 - nowMs) / DAY_MS);
  if (daysLeft < 0) add('problem', 'Its certificate has expired. Replace --tls-cert.');
  else if (daysLeft < CERTIFICATE_WARNING_DAYS)
    add('warning', `Its certificate has ${daysLeft} days left. Replace --tls-cert.`);
  if (version !== ourVersion)
    add('warning', `It is ${version} and this command is ${ourVersion}. Upgrade the older one.`);
  return checks.length > 0 ? checks : [{ subject, result: 'ok', message: `${version}, ready` }];
}

/** Reports what the overview marks as bad, such as a target that is down, a full pool or a list that failed. */
export function diagnoseOverview(sections: readonly Section[]): CheckResult[] {
  return sections.flatMap(({ id, title: subject, headers, rows, failures }): CheckResult[] => {
    const describe = ({ cells }: Row): string =>
      cells
        .flatMap(({ text }, column) => (text === '' ? [] : `${headers[column] ?? ''}: ${text}`))
        .join(', ');
    const resultOf = (row: Row): CheckResult['result'] => (isBad(row) ? 'problem' : 'warning');
    const found = rows.filter((row) => isBad(row) || (toneOf(row) && SECTIONS_THAT_WARN.includes(id)));
    const [shown, [firstLeftOut]] = [found.slice(0, MAX_FINDINGS), found.slice(MAX_FINDINGS)];
    const rest = `And ${found.length - shown.length} more. "fleetport status" pages through them.`;
    return [
      ...failures.map((message) => ({ subject, result: 'problem' as const, message })),
      ...shown.map((row) => ({ subject, result: resultOf(row), message: describe(row) })),
      ...(firstLeftOut ? [{ subject, result: resultOf(firstLeftOut), message: rest }] : []),
    ];
  });
}
