// Holds a page to the OpenMetrics specification. Sources are read leniently, so this only checks the gateway's own output.
import { Family, isMetricType, SUFFIXES, textSuffixOf } from '../exposition/family.js';
import { LineStore } from '../exposition/line-store.js';
import { roleOf } from '../exposition/point-checker.js';
import { SampleCollector } from '../exposition/sample-collector.js';
import { parseMetadata, parseSample } from '../exposition/syntax.js';

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const NAME = String.raw`[a-zA-Z_:][\w:]*`;
const LABEL = String.raw`(?:[a-zA-Z_]\w*|${QUOTED})=${QUOTED}`;
const LABELS = `\\{(?:${LABEL}(?:,${LABEL})*)?\\}`;
const SERIES = `(?:${NAME}(?:${LABELS})?|\\{${QUOTED}(?:,${LABEL})*\\})`;
const POINT = String.raw` [^\s#]+(?: [^\s#]+)?`;
const SAMPLE = new RegExp(`^${SERIES}${POINT}( # ${LABELS}${POINT})?$`, 's');
const METADATA = new RegExp(`^# (?:HELP|TYPE|UNIT) (?:${NAME}|${QUOTED}) (.*)$`, 's');

function fail(problem: string): never {
  throw new Error(`Not valid OpenMetrics: ${problem}`);
}

/** Each family is one unbroken group, with its metadata first, and no two families may claim one name. */
class Families {
  private readonly claimed = new Set<string>();
  /** Metadata that no sample has followed yet. */
  private header: { name: string; texts: Map<string, string> } | undefined;
  private current: { family: Family; sampleNames: string[] } | undefined;

  declare(keyword: string, name: string, text: string) {
    if (this.header?.name !== name) this.closeHeader();
    this.header ??= { name, texts: new Map() };
    if (this.header.texts.has(keyword)) fail(`${name} has a second ${keyword}`);
    this.header.texts.set(keyword, text);
  }

  familyOf(sampleName: string) {
    this.closeHeader();
    if (!this.current?.sampleNames.includes(sampleName)) this.open(sampleName, new Map());
    return this.current.family;
  }

  closeHeader() {
    if (this.header) this.open(this.header.name, this.header.texts);
    this.header = undefined;
  }

  private open(name: string, texts: Map<string, string>) {
    const [type, unit] = [texts.get('TYPE') ?? 'unknown', texts.get('UNIT') ?? ''];
    if (!isMetricType(type)) fail(`${type} is not a metric type`);
    if (unit !== '' && (!name.endsWith(`_${unit}`) || type === 'info' || type === 'stateset'))
      fail(`${name} cannot have the unit ${unit}`);
    const sampleNames = SUFFIXES[type].map((suffix) => name + suffix);
    for (const each of new Set([name, ...sampleNames])) {
      if (this.claimed.has(each)) fail(`${each} is used by an earlier family`);
      this.claimed.add(each);
    }
    this.current = { family: new Family(name + textSuffixOf(type), type, 'openmetrics'), sampleNames };
  }
}

export function checkOpenMetrics(page: string) {
  const lines = page.replace(/\n$/, '').split('\n');
  if (lines.pop() !== '# EOF') fail('the page does not end with # EOF');
  const families = new Families();
  const collector = new SampleCollector(new LineStore(), ({ type, name }, _, what) =>
    fail(`${type} ${name} ${what}`),
  );
  for (const line of lines) {
    const text = METADATA.exec(line)?.[1];
    if (text !== undefined) {
      const { keyword, name } = parseMetadata(line, 'openmetrics');
      families.declare(keyword, name, text);
      continue;
    }
    const [, exemplar] =
      SAMPLE.exec(line) ?? fail(`the line ${JSON.stringify(line)} is neither metadata nor a sample`);
    const sample = parseSample(line, 'openmetrics');
    const family = families.familyOf(sample.name);
    if (exemplar && !(sample.exemplar && ['total', 'bucket'].includes(roleOf(family, sample.name))))
      fail(`${sample.name} has an exemplar that is too long, or that only a counter or a bucket may have`);
    collector.addSample(family, sample, true);
  }
  families.closeHeader();
  collector.finish();
}
