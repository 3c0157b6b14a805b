import { z } from 'zod';
import { lenient } from '#libs/manifests';
import { messageOf } from '#libs/service';
import { Pattern } from './pattern.js';
import { ACTIONS, Relabeler, type RelabelRule } from './relabeler.js';

/** Spaces matter in these fields. `regex: true` and `regex: 0` are common in Prometheus' own files. */
const verbatim = z.preprocess(
  (value) => (typeof value === 'number' || typeof value === 'boolean' ? String(value) : value),
  z.string(),
);

const fields = z.strictObject({
  action: lenient.word(ACTIONS).default('replace'),
  source_labels: z.array(lenient.text).optional(),
  separator: verbatim.optional(),
  regex: verbatim.optional(),
  modulus: lenient.integer(1, Number.MAX_SAFE_INTEGER).optional(),
  target_label: lenient.text.optional(),
  replacement: verbatim.optional(),
});
type Fields = z.infer<typeof fields>;
type Key = Exclude<keyof Fields, 'action'>;

const DEFAULTS: Partial<Record<Key, string>> = { separator: ';', regex: '(.*)', replacement: '$1' };
const ON_NAMES = {
  needs: [],
  refuses: ['source_labels', 'separator', 'modulus', 'target_label', 'replacement'],
} as const;
const ON_EQUALITY = {
  needs: ['target_label'],
  refuses: ['separator', 'regex', 'modulus', 'replacement'],
} as const;
const ON_CASE = { needs: ['target_label'], refuses: ['replacement'] } as const;

/** What Prometheus requires and refuses for each action. */
const USES: Partial<Record<Fields['action'], { needs: readonly Key[]; refuses: readonly Key[] }>> = {
  replace: { needs: ['target_label'], refuses: [] },
  hashmod: { needs: ['target_label', 'modulus'], refuses: [] },
  keepequal: ON_EQUALITY,
  dropequal: ON_EQUALITY,
  labeldrop: ON_NAMES,
  labelkeep: ON_NAMES,
  lowercase: ON_CASE,
  uppercase: ON_CASE,
};

function checkFields(rule: Fields, context: z.RefinementCtx): void {
  const report = (key: Key, message: string): void =>
    context.addIssue({ code: 'custom', path: [key], message });
  const { needs = [], refuses = [] } = USES[rule.action] ?? {};
  for (const key of needs) if (!rule[key]) report(key, `is required for the action ${rule.action}. Add it.`);
  for (const key of refuses) {
    if (rule[key] !== undefined && rule[key] !== DEFAULTS[key])
      report(key, `has no meaning for the action ${rule.action}. Remove it.`);
  }
  try {
    new Pattern(rule.regex ?? '');
  } catch (error) {
    report('regex', `must be an RE2 pattern: ${messageOf(error)}.`);
  }
}

function ruleOf(rule: Fields): RelabelRule {
  const textOf = (key: 'separator' | 'regex' | 'replacement'): string => rule[key] ?? DEFAULTS[key] ?? '';
  return {
    action: rule.action,
    sourceLabels: rule.source_labels ?? [],
    separator: textOf('separator'),
    regex: textOf('regex'),
    modulus: rule.modulus ?? 0,
    targetLabel: rule.target_label ?? '',
    replacement: textOf('replacement'),
  };
}

/** The value of `relabel_configs` or `metric_relabel_configs`. */
export const relabelConfigsSchema = z.array(fields.superRefine(checkFields)).optional();

export function relabelerOf(rules: z.infer<typeof relabelConfigsSchema>): Relabeler | undefined {
  return rules?.length ? new Relabeler(rules.map(ruleOf)) : undefined;
}
