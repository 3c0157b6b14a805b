import type { Run } from '../exposition/family.js';
import type { Dialect } from '../exposition/formats.js';
import { LineScanner } from '../exposition/line-scanner.js';
import { escapeText, METRIC_ALPHABET, quoteIfForeign } from '../exposition/names.js';
import {
  convertTimestamp,
  escapeLabels,
  formatSample,
  isForeignLabel,
  type Sample,
} from '../exposition/sample.js';
import type { Pacer } from '../pacer.js';
import { FirstComers, mayHaveDuplicates } from './duplicates.js';
import { type MergedFamily, type Part, type Plan, writtenName } from './plan.js';

const CHUNK_BYTES = 256 * 1024;

const scanner = new LineScanner();

function unitOf({ name, type, parts }: MergedFamily): string | undefined {
  const units = new Set(parts.map(({ family }) => family.unit).filter((unit) => unit !== ''));
  const [unit] = units;
  return units.size === 1 && type !== 'unknown' && name.endsWith(`_${unit ?? ''}`) ? unit : undefined;
}

function headerOf(merged: MergedFamily, { format }: Dialect): string {
  const name = quoteIfForeign(merged.name, METRIC_ALPHABET);
  const isText = format === 'text';
  const help = merged.parts.find(({ family }) => family.help.trim() !== '')?.family.help;
  const unit = isText ? undefined : unitOf(merged);
  return (
    (help === undefined ? '' : `# HELP ${name} ${escapeText(help, isText ? /[\\\n]/g : undefined)}\n`) +
    `# TYPE ${name} ${isText && merged.type === 'unknown' ? 'untyped' : merged.type}\n` +
    (unit === undefined ? '' : `# UNIT ${name} ${escapeText(unit)}\n`)
  );
}

function keepsExemplars({ type }: MergedFamily, { format }: Dialect): boolean {
  return format === 'openmetrics' && type !== 'unknown';
}

/** Whether the part's lines are already right for this page. */
function canCopy({ family, sampleNames }: Part, merged: MergedFamily, dialect: Dialect): boolean {
  return (
    sampleNames.length === family.sampleNames.length &&
    (!family.hasTimestamps || family.format === dialect.format) &&
    (!family.hasExemplars || keepsExemplars(merged, dialect)) &&
    !family.hasForeignNames
  );
}

function convert(sample: Sample, { family }: Part, merged: MergedFamily, dialect: Dialect): Sample {
  const { escaping, format } = dialect;
  const exemplar = keepsExemplars(merged, dialect) ? sample.exemplar : undefined;
  const timestamp = sample.timestamp && convertTimestamp(sample.timestamp, family.format, format);
  if (!family.hasForeignNames) return { ...sample, timestamp, exemplar };
  return {
    name: writtenName(family, sample.name, escaping),
    labels: escapeLabels(sample.labels, escaping),
    value: sample.value,
    timestamp,
    // An escaped name can be longer and push an exemplar past its limit, so such an exemplar is left out.
    exemplar: escaping === 'allow-utf-8' || !exemplar?.labels.some(isForeignLabel) ? exemplar : undefined,
  };
}

/** Writes one page, in chunks that end with a line. */
export class PageEncoder {
  duplicates = 0;

  private pieces: Buffer[] = [];
  private pendingBytes = 0;

  constructor(
    private readonly dialect: Dialect,
    private readonly pacer: Pacer,
  ) {}

  async *encode({ families }: Plan): AsyncGenerator<Buffer, void> {
    const { dialect, pacer } = this;
    for (const merged of families) {
      this.add(Buffer.from(headerOf(merged, dialect)));
      const firstComers = mayHaveDuplicates(merged) ? new FirstComers(merged) : undefined;
      for (const part of merged.parts) {
        const isRight = canCopy(part, merged, dialect);
        firstComers?.startPart();
        for (const run of part.family.runs) {
          while (pacer.isSpent()) await pacer.rest();
          if (!isRight) this.rewrite(run, part, merged, firstComers);
          else if (firstComers) this.copyFirstComers(run, part, firstComers);
          else this.add(run.block.subarray(run.start, run.end));
          if (this.pendingBytes >= CHUNK_BYTES) yield this.flush();
        }
      }
    }
    if (dialect.format === 'openmetrics') this.add(Buffer.from('# EOF\n'));
    if (this.pendingBytes > 0) yield this.flush();
  }

  private copyFirstComers({ block, start, end }: Run, { family }: Part, firstComers: FirstComers): void {
    let keptFrom = start;
    for (let at = start, next; at < end; at = next) {
      next = scanner.scanStored(block, at, family.format);
      if (firstComers.admits(scanner)) continue;
      this.duplicates++;
      if (at > keptFrom) this.add(block.subarray(keptFrom, at));
      keptFrom = next;
    }
    this.add(block.subarray(keptFrom, end));
  }

  private rewrite(run: Run, part: Part, merged: MergedFamily, firstComers: FirstComers | undefined): void {
    let text = '';
    for (const given of part.family.samplesIn(run)) {
      if (!part.sampleNames.includes(given.name)) continue;
      const sample = convert(given, part, merged, this.dialect);
      if (firstComers) scanner.scanSample(sample);
      if (!firstComers || firstComers.admits(scanner)) text += formatSample(sample);
      else this.duplicates++;
    }
    this.add(Buffer.from(text));
  }

  private add(piece: Buffer): void {
    this.pieces.push(piece);
    this.pendingBytes += piece.length;
  }

  private flush(): Buffer {
    const chunk = Buffer.concat(this.pieces, this.pendingBytes);
    this.pieces = [];
    this.pendingBytes = 0;
    return chunk;
  }
}
