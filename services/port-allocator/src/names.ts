// The names and labels of pools and bindings. They follow Kubernetes' rules, even when they come through gRPC.
import { dnsLabelFault, dnsSubdomainFault, labelKeyFault, labelValueFault } from '#libs/manifests/names';
import type { Labels } from '#libs/manifests/selectors';
import { quote } from '#libs/service';

/** Where a pool or binding was made. It can be changed only from there: through gRPC, or through Kubernetes. */
export type Origin = 'api' | 'cluster';
export type { Labels };

export interface ObjectName {
  readonly namespace: string;
  readonly name: string;
}

export const MAX_LABELS = 64;

export function idOf({ namespace, name }: ObjectName): string {
  return `${namespace || 'default'}/${name}`;
}

export function nameOf(id: string): ObjectName {
  const slash = id.indexOf('/');
  return { namespace: id.slice(0, slash), name: id.slice(slash + 1) };
}

function withQuotedText(text: string, fault: string | undefined): string | undefined {
  return fault && `${quote(text)} ${fault}`;
}

export function namespaceFault(namespace: string): string | undefined {
  return withQuotedText(namespace, dnsLabelFault(namespace));
}

export function nameFault(name: string): string | undefined {
  return withQuotedText(name, dnsSubdomainFault(name));
}

export function labelsFault(labels: Labels): string | undefined {
  const entries = Object.entries(labels);
  if (entries.length > MAX_LABELS) return `There are ${entries.length} labels. Give at most ${MAX_LABELS}.`;
  return entries
    .map(
      ([key, value]) =>
        withQuotedText(key, labelKeyFault(key)) ?? withQuotedText(value, labelValueFault(value)),
    )
    .find(Boolean);
}

/** Checks free text that is stored and shown to users. */
export function textFault(text: string, maxLength: number): string | undefined {
  if (text.length > maxLength) return `It has ${text.length} characters. Use at most ${maxLength}.`;
  return /[\p{Cc}\p{Cs}]/u.test(text) ? `${quote(text)} has a control character. Remove it.` : undefined;
}
