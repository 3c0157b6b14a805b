import { setImmediate } from 'node:timers/promises';
import type { SampleLines } from '#libs/haproxy';
import type { Family } from './family.js';
import type { WireFormat } from './formats.js';
import type { OnKeep } from './line-store.js';
import { type PageParser, type ParsedPage, TextParser } from './page-parser.js';
import { ProtobufParser } from './protobuf/protobuf-parser.js';
import type { ReadRules } from './read-rules.js';
import { regroup } from './regroup.js';
import { orderRepeats } from './repeats.js';
import { inTurn } from './turns.js';

/** The body of a source's response. */
export interface Body {
  readonly format: WireFormat;
  readonly chunks: AsyncIterable<Buffer> | Iterable<Buffer | SampleLines>;
}

/** Parses a page as it arrives, and yields to the event loop between steps. It returns the whole page or throws. */
export async function parsePage(
  { format, chunks }: Body,
  rules: ReadRules,
  signal?: AbortSignal,
  onKeep?: OnKeep,
): Promise<ParsedPage> {
  const parser: PageParser =
    format === 'protobuf' ? new ProtobufParser(rules, onKeep) : new TextParser(format, rules, onKeep);
  for await (const chunk of chunks) {
    const steps = parser.write(chunk);
    while (!(await inTurn(() => steps.next(), signal)).done);
  }
  const page = parser.end();
  const families: Family[] = [];
  let { duplicates } = page;
  for (const family of page.families) {
    if (family.hasRepeats || family.flaw === 'shape') await setImmediate();
    if (family.hasRepeats) duplicates += await orderRepeats(family, signal, onKeep);
    families.push(
      family.flaw === 'shape' && !family.hasRepeats ? await regroup(family, signal, onKeep) : family,
    );
  }
  return { ...page, families, duplicates };
}
