// Which Routes and Ingresses belong to this router.
import { textAt } from '#libs/json';
import { type Labels, matchesSelector, parseSelector } from '#libs/manifests/selectors';

export interface FieldTerm {
  readonly path: readonly string[];
  readonly equals: boolean;
  readonly value: string;
}

interface SelectorSettings {
  readonly namespace: string | undefined;
  readonly routeLabels: string | undefined;
  readonly routeFields: readonly FieldTerm[] | undefined;
}

interface Candidate {
  readonly namespace: string;
  readonly name: string;
  readonly labels: Labels;
  readonly spec: unknown;
}

const FIELDS = ['metadata.name', 'metadata.namespace', 'spec.host', 'spec.path', 'spec.to.name'];

/** The router applies a field selector itself, since an API server knows none of these fields of a CRD's `spec`. */
export function parseFieldSelector(text: string): FieldTerm[] {
  return text.split(',').map((term) => {
    const [, field = '', sign, value = ''] = /^\s*([\w.]+)\s*(!=|==?)(.*)$/.exec(term) ?? [];
    if (!FIELDS.includes(field))
      throw new Error(`expected FIELD=VALUE or FIELD!=VALUE, for ${FIELDS.join(', ')}`);
    return { path: field.split('.'), equals: sign !== '!=', value: value.trim() };
  });
}

/** Gives the test for every selector but `--namespace-labels`, which needs the cluster's namespaces. */
export function selectorOf(settings: SelectorSettings): (candidate: Candidate) => boolean {
  const labelSelector = parseSelector(settings.routeLabels ?? '');
  return ({ namespace, name, labels, spec }) =>
    namespace === (settings.namespace ?? namespace) &&
    matchesSelector(labelSelector, labels) &&
    (settings.routeFields ?? []).every(
      ({ path, equals, value }) =>
        (textAt({ metadata: { namespace, name }, spec }, ...path) === value) === equals,
    );
}
