/** Adjacent ports. Both ends are included. */
export type PortSpan = readonly [first: number, last: number];

const LAST_PORT = 65_535;

/** Sorts spans, and joins those that overlap or touch. */
export function mergeSpans(spans: Iterable<PortSpan>): PortSpan[] {
  const merged: [number, number][] = [];
  for (const [first, last] of [...spans].sort(([a], [b]) => a - b)) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

export function spansOf(ports: Iterable<number>): PortSpan[] {
  return mergeSpans(Array.from(ports, (port) => [port, port]));
}

export function portsIn(spans: readonly PortSpan[]): number[] {
  return spans.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, i) => first + i));
}

export function spansInclude(spans: readonly PortSpan[], port: number): boolean {
  return spans.some(([first, last]) => port >= first && port <= last);
}

/** Converts a range whose end is exclusive, and cuts it to the ports that exist. */
export function spanOfRange({ startPort, endPort }: { startPort: number; endPort: number }): PortSpan {
  return [Math.max(startPort, 1), Math.min(endPort - 1, LAST_PORT)];
}

/** Reads `20001` or `20100-20110`. */
export function parsePortSpan(text: string): PortSpan {
  const [, first = '', last = first] = /^\s*(\d{1,5})(?:\s*-\s*(\d{1,5}))?\s*$/.exec(text) ?? [];
  const span = [Number(first), Number(last)] as const;
  if (span[0] >= 1 && span[0] <= span[1] && span[1] <= LAST_PORT) return span;
  throw new Error('expected a port or a range of ports, such as 20001 or 20100-20110');
}

export function formatPortSpan([first, last]: PortSpan): string {
  return first === last ? String(first) : `${first}-${last}`;
}
