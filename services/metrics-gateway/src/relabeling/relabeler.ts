// Prometheus' relabeling. A label with an empty value is an absent label, so none is ever kept in the map.
import { createHash } from 'node:crypto';
import type { Relabeling } from '../exposition/read-rules.js';
import { Pattern } from './pattern.js';

export const ACTIONS = [
  'replace',
  'keep',
  'drop',
  'keepequal',
  'dropequal',
  'hashmod',
  'labelmap',
  'labeldrop',
  'labelkeep',
  'lowercase',
  'uppercase',
] as const;

export interface RelabelRule {
  readonly action: (typeof ACTIONS)[number];
  readonly sourceLabels: readonly string[];
  readonly separator: string;
  readonly regex: string;
  readonly modulus: number;
  readonly targetLabel: string;
  readonly replacement: string;
}

export type Labels = Map<string, string>;

export function setLabel(labels: Labels, name: string, value: string): void {
  if (value === '') labels.delete(name);
  else if (name !== '') labels.set(name, value);
}

/** Prometheus takes the last eight bytes of the MD5 sum, so a gateway and a Prometheus put a target in the same shard. */
function hashMod(value: string, modulus: number): string {
  return String(createHash('md5').update(value).digest().readBigUInt64BE(8) % BigInt(modulus));
}

/** Go changes case one character at a time, and leaves a character such as ß, which JavaScript would make two of. */
function changeCase(value: string, action: 'lowercase' | 'uppercase'): string {
  return value.replace(/\p{ASCII}+|./gsu, (text) => {
    const changed = action === 'lowercase' ? text.toLowerCase() : text.toUpperCase();
    return changed.length === text.length ? changed : text.replace('İ', 'i');
  });
}

function relabelNames({ action, replacement }: RelabelRule, pattern: Pattern, labels: Labels): void {
  // Prometheus goes through the labels by name, which decides the winner if labelmap gives two of them one name.
  for (const [name, value] of [...labels].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const match = pattern.match(name);
    if (action === 'labelmap') {
      if (match) setLabel(labels, pattern.expand(replacement, match), value);
    } else if (Boolean(match) === (action === 'labeldrop')) labels.delete(name);
  }
}

/** Returns whether the labels are kept. */
function applyRule(rule: RelabelRule, pattern: Pattern, labels: Labels): boolean {
  const { action, targetLabel } = rule;
  const value = rule.sourceLabels.map((name) => labels.get(name) ?? '').join(rule.separator);
  switch (action) {
    case 'keep':
    case 'drop':
      return Boolean(pattern.match(value)) === (action === 'keep');
    case 'keepequal':
    case 'dropequal':
      return ((labels.get(targetLabel) ?? '') === value) === (action === 'keepequal');
    case 'replace': {
      const match = pattern.match(value);
      if (match)
        setLabel(labels, pattern.expand(targetLabel, match), pattern.expand(rule.replacement, match));
      return true;
    }
    case 'hashmod':
      setLabel(labels, targetLabel, hashMod(value, rule.modulus));
      return true;
    case 'lowercase':
    case 'uppercase':
      setLabel(labels, targetLabel, changeCase(value, action));
      return true;
    case 'labelmap':
    case 'labeldrop':
    case 'labelkeep':
      relabelNames(rule, pattern, labels);
      return true;
  }
}

/** A list of rules, ready to use. Two of them are deeply equal if their rules are, as the compiled patterns are private. */
export class Relabeler implements Relabeling {
  readonly onlyFiltersNames: boolean;
  readonly #steps: readonly (readonly [RelabelRule, Pattern])[];

  constructor(readonly rules: readonly RelabelRule[]) {
    this.#steps = rules.map((rule) => [rule, new Pattern(rule.regex)]);
    this.onlyFiltersNames = rules.every(
      ({ action, sourceLabels }) =>
        (action === 'keep' || action === 'drop') && sourceLabels.every((name) => name === '__name__'),
    );
  }

  apply(labels: Labels): boolean {
    return this.#steps.every(([rule, pattern]) => applyRule(rule, pattern, labels));
  }
}
