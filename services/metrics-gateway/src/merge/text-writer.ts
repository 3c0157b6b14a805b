import type { LineRange } from '../exposition/family.js';
import type { Format } from '../exposition/formats.js';
import { escapeText, METRIC_ALPHABET, quoteIfNeeded } from '../exposition/names.js';
import { type FamilyWriter, helpOf, unitOf } from './family-writer.js';
import type { OutputBuffer } from './output-buffer.js';
import type { MergedFamily } from './plan.js';

function openMetricsUnitOf(merged: MergedFamily): string | undefined {
  const unit = unitOf(merged);
  const mayHaveUnit = !['unknown', 'info', 'stateset'].includes(merged.type);
  return mayHaveUnit && merged.name.endsWith(`_${unit ?? ''}`) ? unit : undefined;
}

/** Writes text or OpenMetrics. */
export class TextWriter implements FamilyWriter {
  readonly streamsFamilies = true;

  constructor(
    private readonly out: OutputBuffer,
    private readonly format: Format,
  ) {}

  startFamily(merged: MergedFamily): void {
    const name = quoteIfNeeded(merged.name, METRIC_ALPHABET);
    const isText = this.format === 'text';
    const help = helpOf(merged);
    const unit = isText ? undefined : openMetricsUnitOf(merged);
    const header =
      (help === undefined ? '' : `# HELP ${name} ${escapeText(help, isText ? /[\\\n]/g : undefined)}\n`) +
      `# TYPE ${name} ${isText && merged.type === 'unknown' ? 'untyped' : merged.type}\n` +
      (unit === undefined ? '' : `# UNIT ${name} ${escapeText(unit)}\n`);
    this.out.add(Buffer.from(header));
  }

  addLines({ block, start, end }: LineRange): void {
    this.out.add(block, start, end);
  }

  endFamily(): void {
    // The next header ends a family.
  }

  endPage(): void {
    if (this.format === 'openmetrics') this.out.add(Buffer.from('# EOF\n'));
  }
}
