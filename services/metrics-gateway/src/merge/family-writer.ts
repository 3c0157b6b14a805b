import type { LineRange } from '../exposition/family.js';
import type { MergedFamily, Part } from './plan.js';

/** Writes the families of a page in one format. */
export interface FamilyWriter {
  /** Whether what has been written of an unfinished family may be sent. */
  readonly streamsFamilies: boolean;
  startFamily(merged: MergedFamily): void;
  addLines(lines: LineRange, part: Part): void;
  endFamily(): void;
  endPage(): void;
}

export function helpOf({ parts }: MergedFamily): string | undefined {
  return parts.find(({ family }) => family.help.trim() !== '')?.family.help;
}

/** The unit, if the sources that give one agree on it. */
export function unitOf({ parts }: MergedFamily): string | undefined {
  const unit = parts.find(({ family }) => family.unit !== '')?.family.unit;
  return parts.every(({ family }) => family.unit === '' || family.unit === unit) ? unit : undefined;
}
