import { isDeepStrictEqual } from 'node:util';
import type { RouterSettings } from '../settings/settings.js';
import { mapInSlices } from '../slices.js';
import { type Checked, checkRoute, type RouteInput, type SecretContent } from './check-route.js';
import { type Claimant, settleClaims } from './claims.js';
import { hostKeyOf, isAdmissibleHost } from './hosts.js';
import type { Route, Verdict } from './route.js';

export interface Decision {
  readonly admitted: readonly Route[];
  /** By key, with the input that each is about. */
  readonly verdicts: ReadonlyMap<string, { readonly input: RouteInput; readonly verdict: Verdict }>;
}

interface Entry {
  readonly input: RouteInput;
  readonly secret: SecretContent | undefined;
  checked?: Checked;
}

function verdictOf({ host, wildcard, warnings }: Route, lostBecause: string | undefined): Verdict {
  if (lostBecause === undefined) return { host, wildcard, message: warnings.join(' ') };
  return { host, wildcard, reason: 'HostAlreadyClaimed', message: lostBecause };
}

/** The Routes that this router is to decide on. Each is checked once for each version of it. */
export class RouteTable {
  private readonly entries = new Map<string, Entry>();

  constructor(private readonly settings: RouterSettings) {}

  /** Says whether anything changed. Most events only echo a status. */
  set(key: string, input: RouteInput | undefined, secret?: SecretContent): boolean {
    if (!input) return this.entries.delete(key);
    const known = this.entries.get(key);
    if (known && isDeepStrictEqual([known.input, known.secret], [input, secret])) return false;
    this.entries.set(key, { input, secret });
    return true;
  }

  /** Withdraws a Route that HAProxy or the template will not take, until it is edited. */
  refuse(route: Route, message: string): void {
    const entry = this.entries.get(route.key);
    if (!entry?.checked || !('route' in entry.checked) || entry.checked.route !== route) return;
    entry.checked = {
      verdict: { host: route.host, wildcard: route.wildcard, reason: 'ExtendedValidationFailed', message },
    };
  }

  async decide(): Promise<Decision> {
    const all = await mapInSlices([...this.entries], ([key, entry]) => {
      entry.checked ??= checkRoute(entry.input, entry.secret, this.settings);
      return { key, input: entry.input, checked: entry.checked };
    });
    const routes = all.flatMap(({ checked }) => ('route' in checked ? [checked.route] : []));
    const { admitted, lost } = settleClaims(routes, {
      shareHosts: this.settings.disableNamespaceOwnershipCheck,
      unfit: all.flatMap(({ key, input, checked }) =>
        'verdict' in checked ? this.claimOf(key, input, checked.verdict) : [],
      ),
    });
    const verdicts = all.map(({ key, input, checked }) => {
      const verdict =
        'route' in checked ? verdictOf(checked.route, lost.get(checked.route)) : checked.verdict;
      return [key, { input, verdict }] as const;
    });
    return { admitted, verdicts: new Map(verdicts) };
  }

  /** A rejected Route claims its host, unless the host is what is wrong with it. */
  private claimOf(key: string, input: RouteInput, { host, wildcard }: Verdict): Claimant[] {
    if (!isAdmissibleHost(host, wildcard, this.settings)) return [];
    const { namespace, uid, createdMs } = input;
    return [{ key, namespace, uid, createdMs, wildcard, hostKey: hostKeyOf(host, wildcard) }];
  }
}
