import type { Pacer } from '#libs/service/pacer';
import type { Run } from '../exposition/family.js';
import type { Dialect } from '../exposition/formats.js';
import { scanner } from '../exposition/line-scanner.js';
import { escapeText, METRIC_ALPHABET, quoteIfForeign } from '../exposition/names.js';
import { convertRun } from './convert.js';
import { FirstComers, mayHaveDuplicates } from './duplicates.js';
import type { MergedFamily, Plan } from './plan.js';

const CHUNK_BYTES = 256 * 1024;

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

/** Writes one page, in chunks that end with a line. Each chunk is overwritten by the next. */
export class PageEncoder {
  duplicates = 0;

  private pieces: Buffer[] = [];
  private pendingBytes = 0;
  private buffer = Buffer.alloc(0);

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
        firstComers?.startPart();
        for (const stored of part.family.runs) {
          while (pacer.isSpent()) await pacer.rest();
          const { run, hasOthers } = convertRun(stored, part, merged, dialect);
          if (hasOthers || firstComers)
            this.addSome(run, hasOthers ? part.sampleNames : undefined, firstComers);
          else this.add(run.block.subarray(run.start, run.end));
          if (this.pendingBytes >= CHUNK_BYTES) yield this.flush();
        }
      }
    }
    if (dialect.format === 'openmetrics') this.add(Buffer.from('# EOF\n'));
    if (this.pendingBytes > 0) yield this.flush();
  }

  private addSome(
    { block, start, end }: Run,
    names: readonly string[] | undefined,
    firstComers: FirstComers | undefined,
  ): void {
    let keptFrom = start;
    for (let at = start, next; at < end; at = next) {
      next = scanner.scanStored(block, at, this.dialect.format);
      const isWanted = names?.includes(scanner.name()) ?? true;
      if (isWanted && (firstComers?.admits(scanner) ?? true)) continue;
      if (isWanted) this.duplicates++;
      if (at > keptFrom) this.add(block.subarray(keptFrom, at));
      keptFrom = next;
    }
    this.add(block.subarray(keptFrom, end));
  }

  private add(piece: Buffer): void {
    this.pieces.push(piece);
    this.pendingBytes += piece.length;
  }

  private flush(): Buffer {
    if (this.buffer.length < this.pendingBytes) this.buffer = Buffer.allocUnsafe(2 * this.pendingBytes);
    let length = 0;
    for (const piece of this.pieces) length += piece.copy(this.buffer, length);
    this.pieces = [];
    this.pendingBytes = 0;
    return this.buffer.subarray(0, length);
  }
}
