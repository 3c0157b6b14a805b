import { isIP } from 'node:net';
import { z } from 'zod';
import { isForbiddenAddress, isLoopback, isNotUnicast } from '#libs/addresses';
import { lenient } from '#libs/manifests';
import { NAME_PART } from './route-spec.js';

export const SERVICE_LABEL = 'kubernetes.io/service-name';

/** One port of one ready address. */
export interface Endpoint {
  readonly ip: string;
  readonly port: number;
  readonly portName: string;
  readonly pod: string | undefined;
  readonly h2c: boolean;
}

/** Each of these addresses on each of these ports. The two stay apart, because one slice can multiply to millions. */
export interface Subset {
  readonly addresses: readonly Pick<Endpoint, 'ip' | 'pod'>[];
  readonly ports: readonly Pick<Endpoint, 'port' | 'portName' | 'h2c'>[];
}

export const ENDPOINT_SLICE = z.object({
  ports: z
    .array(
      z.object({
        name: lenient.text.regex(/^[\w.-]*$/, 'must be the name of a port.').default(''),
        port: lenient.integer(0, 65_535).optional(),
        protocol: lenient.word(['TCP', 'UDP', 'SCTP']).default('TCP'),
        appProtocol: lenient.text.optional(),
      }),
    )
    .default([]),
  endpoints: z
    .array(
      z.object({
        addresses: z.array(lenient.text),
        conditions: z.object({ ready: lenient.boolean.optional() }).optional(),
        targetRef: z.object({ kind: lenient.text.optional(), name: lenient.text.optional() }).optional(),
      }),
    )
    .default([]),
});

/** Says why the router must not send a tenant's traffic to an address, or gives undefined if it may. */
export function backendAddressFault(address: string, allowLoopback: boolean): string | undefined {
  if (address.includes('%') || isIP(address) === 0) return 'is not an IP address';
  if (isForbiddenAddress(address) || isNotUnicast(address))
    return "is unspecified, link-local, multicast or a cloud's metadata service";
  if (!allowLoopback && isLoopback(address)) return 'is loopback, which needs --allow-loopback on the router';
  return undefined;
}

/** The ready TCP endpoints of a slice. Forbidden addresses are dropped, and so are the names in an FQDN slice. */
export function subsetOf(slice: z.infer<typeof ENDPOINT_SLICE>, allowLoopback: boolean): Subset {
  const ready = slice.endpoints.filter(({ conditions }) => conditions?.ready !== false);
  return {
    addresses: ready.flatMap(({ addresses, targetRef: { kind = 'Pod', name = '' } = {} }) => {
      // Kubernetes does not check the name in `targetRef`, and that name becomes part of an HAProxy server's name.
      const pod = kind.toLowerCase() === 'pod' && NAME_PART.test(name) ? name : undefined;
      return addresses.filter((ip) => !backendAddressFault(ip, allowLoopback)).map((ip) => ({ ip, pod }));
    }),
    ports: slice.ports.flatMap(({ name: portName, port, protocol, appProtocol = '' }) =>
      port && protocol === 'TCP' ? { port, portName, h2c: /^(kubernetes\.io\/)?h2c$/.test(appProtocol) } : [],
    ),
  };
}

/** A Route's `targetPort`: a port's name or number, or undefined for every port. */
type TargetPort = string | number | undefined;

function portsOf({ ports }: Subset, target: TargetPort): Subset['ports'] {
  return ports.filter(
    ({ port, portName }) => target === undefined || target === portName || String(target) === String(port),
  );
}

/** The endpoints of each Service, joined from its slices. Services are named `NAMESPACE/NAME`. */
export class EndpointIndex {
  private readonly slicesByService = new Map<string, Map<string, Subset>>();

  set(service: string, slice: string, subset: Subset | undefined): void {
    const slices = this.slicesByService.get(service) ?? new Map<string, Subset>();
    if (subset) slices.set(slice, subset);
    else slices.delete(slice);
    if (slices.size > 0) this.slicesByService.set(service, slices);
    else this.slicesByService.delete(service);
  }

  /** How many endpoints `of` would give at most, without making them. */
  count(service: string, target?: TargetPort): number {
    const subsets = [...(this.slicesByService.get(service)?.values() ?? [])];
    return subsets.reduce((sum, subset) => sum + subset.addresses.length * portsOf(subset, target).length, 0);
  }

  /** A Service's endpoints, without duplicates. They are sorted, so the order in which slices arrived does not matter. */
  of(service: string, target?: TargetPort): Endpoint[] {
    const slices = [...(this.slicesByService.get(service) ?? [])].sort(([a], [b]) => (a < b ? -1 : 1));
    const all = slices.flatMap(([, subset]) =>
      portsOf(subset, target).flatMap(({ port, portName, h2c }) =>
        subset.addresses.map(({ ip, pod }) => ({ ip, port, portName, pod, h2c })),
      ),
    );
    const distinct = new Map(all.map((each) => [`${each.ip} ${each.port} ${each.portName}`, each]));
    return [...distinct].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, endpoint]) => endpoint);
  }
}
