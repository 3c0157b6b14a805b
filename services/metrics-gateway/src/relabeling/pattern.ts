import { RE2JS } from 're2js';

const MAX_CACHED_MATCHES = 2000;
const LONGEST_CACHED_VALUE = 256;
/** As in Go, a name goes as far as it can, so `$1x` is the group named `1x`, and `${1}x` is group 1 and an x. */
const REFERENCE = /\$(?:\$|\{([\p{L}\p{Nd}_]+)\}|([\p{L}\p{Nd}_]+))/gu;

/** The whole text, and then each group. */
export type Match = readonly string[];

/** An RE2 pattern that must match a whole value. RE2 is slow in JavaScript and label values recur, so matches are cached. */
export class Pattern {
  private readonly compiled: RE2JS;
  private readonly matches = new Map<string, Match | null>();

  /** Throws if the pattern is not valid. */
  constructor(private readonly source: string) {
    this.compiled = RE2JS.compile(source, RE2JS.DOTALL);
  }

  match(value: string): Match | null {
    if (this.source === '(.*)') return [value, value];
    if (this.source === '(.+)') return value === '' ? null : [value, value];
    if (value.length > LONGEST_CACHED_VALUE) return this.run(value);
    let match = this.matches.get(value);
    if (match === undefined) {
      if (this.matches.size === MAX_CACHED_MATCHES) this.matches.clear();
      // The value is often a slice of a long line, all of which the cache would keep in memory.
      const copy = structuredClone(value);
      this.matches.set(copy, (match = this.run(copy)));
    }
    return match;
  }

  /** Fills in `$1`, `${1}` and `$name`. A group that the pattern does not have is empty. */
  expand(template: string, match: Match): string {
    if (!template.includes('$')) return template;
    return template.replace(REFERENCE, (_, braced: string | undefined, bare: string | undefined) => {
      const name = braced ?? bare;
      if (name === undefined) return '$';
      const groups: Partial<Record<string, number>> = this.compiled.namedGroups();
      return match[/^(0|[1-9]\d*)$/.test(name) ? Number(name) : (groups[name] ?? -1)] ?? '';
    });
  }

  private run(value: string): Match | null {
    const matcher = this.compiled.matcher(value);
    if (!matcher.matches()) return null;
    return Array.from({ length: matcher.groupCount() + 1 }, (_, group) => matcher.group(group) ?? '');
  }
}
