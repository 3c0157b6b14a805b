import type { LineRange } from '../exposition/family.js';
import type { OutputFormat } from '../exposition/formats.js';
import { scanner } from '../exposition/line-scanner.js';
import { convertRange, lineFormatOf } from './convert.js';
import { Deduplicator, mayHaveDuplicates } from './deduplicator.js';
import type { FamilyWriter } from './family-writer.js';
import { OutputBuffer } from './output-buffer.js';
import type { MergedFamily, Part, Plan } from './plan.js';
import { ProtobufWriter } from './protobuf-writer.js';
import { TextWriter } from './text-writer.js';

const CHUNK_BYTES = 256 * 1024;
const NOTHING_YET = Buffer.alloc(0);

/**
 * Writes one page in chunks, which in text end with a line. Each chunk is overwritten by the next. An empty chunk only
 * gives the caller a chance to yield to the event loop.
 */
export class PageEncoder {
  duplicates = 0;

  private readonly out = new OutputBuffer(2 * CHUNK_BYTES);
  private readonly writer: FamilyWriter;

  constructor(private readonly output: OutputFormat) {
    const { format } = output;
    this.writer = format === 'protobuf' ? new ProtobufWriter(this.out) : new TextWriter(this.out, format);
  }

  *encode({ families }: Plan): Generator<Buffer, void> {
    const { out, writer } = this;
    for (const merged of families) {
      writer.startFamily(merged);
      yield* this.encodeSamples(merged);
      writer.endFamily();
      if (out.length >= CHUNK_BYTES) yield* this.flush();
    }
    writer.endPage();
    if (out.length > 0) yield* this.flush();
  }

  private *encodeSamples(merged: MergedFamily): Generator<Buffer, void> {
    const { out, output, writer } = this;
    const deduplicator = mayHaveDuplicates(merged) ? new Deduplicator(merged) : undefined;
    let yieldAt = CHUNK_BYTES;
    for (const part of merged.parts) {
      deduplicator?.startPart(part);
      for (const stored of part.family.ranges) {
        const { range, hasOthers } = convertRange(stored, part, merged, output);
        if (hasOthers || deduplicator) this.addFiltered(range, part, hasOthers, deduplicator);
        else writer.addLines(range, part);
        if (out.length < yieldAt) continue;
        yield writer.streamsFamilies ? out.take() : NOTHING_YET;
        yieldAt = out.length + CHUNK_BYTES;
      }
    }
  }

  /** Adds the lines that belong to the part and are no duplicates. */
  private addFiltered(
    { block, start, end }: LineRange,
    part: Part,
    hasOthers: boolean,
    deduplicator: Deduplicator | undefined,
  ): void {
    const format = lineFormatOf(part.family, this.output);
    let keptFrom = start;
    for (let at = start, next; at < end; at = next) {
      next = scanner.scanStored(block, at, format);
      const isWanted = !hasOthers || part.sampleNames.includes(scanner.name());
      if (isWanted && (deduplicator?.admits(scanner) ?? true)) continue;
      if (isWanted) this.duplicates++;
      if (at > keptFrom) this.writer.addLines({ block, start: keptFrom, end: at }, part);
      keptFrom = next;
    }
    this.writer.addLines({ block, start: keptFrom, end }, part);
  }

  private *flush(): Generator<Buffer, void> {
    const bytes = this.out.take();
    const size = this.writer.streamsFamilies ? bytes.length : 2 * CHUNK_BYTES;
    for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
  }
}
