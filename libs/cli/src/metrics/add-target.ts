import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { toDuration } from '#libs/contracts/duration';
import { type Limits, Target } from '#libs/contracts/metrics';
import { integerFrom, messageOf, parseByteSize, quote } from '#libs/service';
import { decodeText, isText, NOT_TEXT } from '#libs/text';
import { checked, collect, duration } from '../flags.js';
import { dryRunMark } from '../output/table.js';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';
import { gatewayOf } from './targets.js';

const EXAMPLES = `
The files are read here and their contents are stored. For files that rotate, use the gateway's --config.

Examples:
  fleetport add target node http://127.0.0.1:9100/metrics --label zone=eu
  fleetport add target edge haproxy+http://127.0.0.1:8404/stats --honor-labels
  fleetport add target allocators dns+grpcs://allocator.fleetport.svc:7402 --target-ca-file ca.crt --target-token-file token`;

interface Flags
  extends
    Limits,
    Partial<Pick<Target, 'honorLabels' | 'honorTimestamps' | 'preferOpenmetrics' | 'ownMetricsOnly'>> {
  readonly label?: string[];
  readonly scrapeTimeout?: number;
  readonly targetTokenFile?: string;
  readonly targetUser?: string;
  readonly targetPasswordFile?: string;
  readonly targetCaFile?: string;
  readonly targetCertFile?: string;
  readonly targetKeyFile?: string;
  readonly targetServerName?: string;
  readonly targetInsecureSkipVerify?: boolean;
  readonly dryRun?: boolean;
}

function contentOf(file: string | undefined): string | undefined {
  if (file === undefined) return undefined;
  let content: string;
  try {
    content = decodeText(readFileSync(file)).trim();
  } catch (error) {
    throw usageError(`Cannot read ${quote(file)}: ${messageOf(error)}.`);
  }
  if (!isText(content)) throw usageError(`${quote(file)} ${NOT_TEXT}`);
  if (content === '') throw usageError(`${quote(file)} is empty.`);
  return content;
}

function labelOf(text: string): [string, string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined)
    throw usageError(`--label is ${quote(text)}. Write NAME=VALUE.`);
  return [name.trim(), value.trim()];
}

function targetOf(name: string, url: string, flags: Flags): Target {
  const { targetUser: username } = flags;
  if (flags.targetPasswordFile !== undefined && username === undefined)
    throw usageError('--target-password-file needs --target-user.');
  const tls = {
    ca: contentOf(flags.targetCaFile),
    cert: contentOf(flags.targetCertFile),
    key: contentOf(flags.targetKeyFile),
    serverName: flags.targetServerName,
    insecureSkipVerify: flags.targetInsecureSkipVerify,
  };
  return Target.create({
    name,
    url,
    labels: Object.fromEntries((flags.label ?? []).map(labelOf)),
    honorLabels: flags.honorLabels,
    honorTimestamps: flags.honorTimestamps,
    preferOpenmetrics: flags.preferOpenmetrics,
    ownMetricsOnly: flags.ownMetricsOnly,
    scrapeTimeout: toDuration(flags.scrapeTimeout),
    limits: flags,
    tls: Object.values(tls).some(Boolean) ? tls : undefined,
    bearerToken: contentOf(flags.targetTokenFile),
    basicAuth:
      username === undefined ? undefined : { username, password: contentOf(flags.targetPasswordFile) },
  });
}

export function addAddTarget(program: Command, session: Session): void {
  const size = checked(parseByteSize);
  const count = checked(integerFrom(0, 2 ** 31 - 1));
  program
    .command('add')
    .description('add a target to the metrics gateway')
    .command('target')
    .description('store a target in the metrics gateway, replacing one of the same name')
    .argument('<name>', 'the job label of its series')
    .argument(
      '<url>',
      'http(s)://, grpc(s):// or haproxy+http(s)://; with dns+ in front, every address is read',
    )
    .option('--label <name=value>', 'a label for all its series; may be repeated', collect)
    .option('--honor-labels', "keep the source's label where the gateway has one of the same name")
    .option('--no-honor-timestamps', "drop the source's timestamps")
    .option('--prefer-openmetrics', 'ask for OpenMetrics first, even when the scraper asks for text')
    .option('--own-metrics-only', 'of another gateway, read only its own metrics and not its targets')
    .option('--scrape-timeout <duration>', 'the longest that a read may take', duration)
    .option('--body-size-limit <size>', 'the largest page, such as 100MiB; 0 for no limit', size)
    .option('--sample-limit <count>', 'the most samples; 0 for no limit', count)
    .option('--label-limit <count>', 'the most labels of a series', count)
    .option('--label-name-length-limit <bytes>', "the longest label's name", count)
    .option('--label-value-length-limit <bytes>', "the longest label's value", count)
    .option('--target-token-file <file>', 'a file with the bearer token for the target')
    .option('--target-user <name>', 'the user for HTTP basic authentication')
    .option('--target-password-file <file>', "a file with that user's password")
    .option('--target-ca-file <file>', "the authority that signed the target's certificate")
    .option('--target-cert-file <file>', 'a client certificate for the target')
    .option('--target-key-file <file>', 'the key of that certificate')
    .option('--target-server-name <name>', "the name in the target's certificate, where it is not the URL's")
    .option('--target-insecure-skip-verify', 'accept any certificate from the target')
    .option('--dry-run', 'check everything, but store nothing')
    .addHelpText('after', EXAMPLES)
    .action(async (name: string, url: string, flags: Flags) => {
      const { dryRun } = flags;
      const target = await gatewayOf(session).applyTarget({ target: targetOf(name, url, flags), dryRun });
      session.printer.result(target, () => `target/${target.name} stored${dryRunMark(dryRun)}\n`);
    });
}
