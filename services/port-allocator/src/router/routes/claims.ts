import { parentOf } from './hosts.js';
import type { Route } from './route.js';

export interface Claims {
  /** Oldest first. */
  readonly admitted: readonly Route[];
  /** For each of the others, why it lost. */
  readonly lost: ReadonlyMap<Route, string>;
}

interface HostClaim {
  readonly namespace: string;
  readonly byPath: Map<string, Route>;
  firstTls?: Route;
}

const compareText = (a: string, b: string): number => Number(a > b) - Number(a < b);

function byAge(a: Route, b: Route): number {
  return a.createdMs - b.createdMs || compareText(a.uid, b.uid) || compareText(a.key, b.key);
}

class Register {
  private readonly hosts = new Map<string, HostClaim>();
  /** The namespaces that have an exact host directly under a domain. */
  private readonly tenantsUnder = new Map<string, Set<string>>();

  isOwnedByAnother({ hostKey, wildcard, namespace }: Route): boolean {
    const domain = parentOf(hostKey);
    const owners = [this.hosts.get(hostKey)?.namespace, this.hosts.get(domain)?.namespace];
    if (owners.some((owner) => owner !== undefined && owner !== namespace)) return true;
    const tenants = wildcard ? this.tenantsUnder.get(domain) : undefined;
    return tenants !== undefined && (tenants.size > 1 || !tenants.has(namespace));
  }

  rivalOf({ hostKey, path, termination }: Route): Route | undefined {
    const { byPath, firstTls } = this.hosts.get(hostKey) ?? {};
    // TLS for one host either ends here or does not.
    const clashes = termination !== 'none' && [termination, firstTls?.termination].includes('passthrough');
    return byPath?.get(path) ?? (clashes ? firstTls : undefined);
  }

  add(route: Route): void {
    const claim: HostClaim = this.hosts.get(route.hostKey) ?? {
      namespace: route.namespace,
      byPath: new Map(),
    };
    this.hosts.set(route.hostKey, claim);
    claim.byPath.set(route.path, route);
    if (route.termination !== 'none') claim.firstTls ??= route;
    if (route.wildcard) return;
    const domain = parentOf(route.host);
    this.tenantsUnder.set(domain, (this.tenantsUnder.get(domain) ?? new Set<string>()).add(route.namespace));
  }
}

/** Depends on the set of Routes alone, so that every replica and every restart decides alike. */
export function settleClaims(routes: readonly Route[], { shareHosts }: { shareHosts: boolean }): Claims {
  const register = new Register();
  const admitted: Route[] = [];
  const lost = new Map<Route, string>();
  for (const route of routes.toSorted(byAge)) {
    const claimed = route.wildcard ? `*${route.hostKey}` : route.host;
    const rival = register.rivalOf(route);
    if (!shareHosts && register.isOwnedByAnother(route)) {
      lost.set(route, `An older Route in another namespace holds ${claimed}, or a host that overlaps it.`);
    } else if (rival) {
      const what =
        rival.path === route.path
          ? `${claimed}${route.path}`
          : `TLS on ${claimed}, which passthrough cannot share`;
      lost.set(route, `The older Route ${rival.key} already serves ${what}.`);
    } else {
      register.add(route);
      admitted.push(route);
    }
  }
  return { admitted, lost };
}
