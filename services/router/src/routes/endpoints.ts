import { isIP } from 'node:net';
import { z } from 'zod';
import { isForbiddenAddress, isLoopback, isNotUnicast } from '#libs/addresses';
import { lenient } from '#libs/manifests';
import { NAME_PART } from './route-spec.js';

export const SERVICE_LABEL = 'kubernetes.io/service-name';

const MOST_PORTS_NAMED = 10;

/** One port of one ready address. */
export interface Endpoint {
  readonly ip: string;
  readonly port: number;
  readonly portName: string;
  readonly pod: string | undefined;
  readonly h2c: boolean;
  /** The address is the cluster IP of an idled Service. Any connection to it wakes the Service. */
  readonly idled?: true | undefined;
}

/** Each of these addresses on each of these ports. The two stay apart, because one slice can multiply to millions. */
export interface Subset {
  readonly addresses: readonly Pick<Endpoint, 'ip' | 'pod' | 'idled'>[];
  /** Pods that are shutting down but still answer. They are used only while a Service has no ready pod. */
  readonly terminating?: Subset['addresses'];
  readonly ports: readonly Pick<Endpoint, 'port' | 'portName' | 'h2c'>[];
}

/** An idled Service's cluster IP and ports. `podPort` is a port's `targetPort`, if that is a number. */
export interface IdledService extends Subset {
  readonly ports: readonly (Subset['ports'][number] & { readonly podPort: number | undefined })[];
}

export const isH2c = (appProtocol: string): boolean => /^(kubernetes\.io\/)?h2c$/.test(appProtocol);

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
        conditions: z
          .object({ ready: lenient.boolean, serving: lenient.boolean, terminating: lenient.boolean })
          .partial()
          .optional(),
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

/** The usable TCP endpoints of a slice. Forbidden addresses are dropped, and so are the names in an FQDN slice. */
export function subsetOf(slice: z.infer<typeof ENDPOINT_SLICE>, allowLoopback: boolean): Subset {
  const addressesOf = (endpoints: typeof slice.endpoints): Subset['addresses'] =>
    endpoints.flatMap(({ addresses, targetRef: { kind = 'Pod', name = '' } = {} }) => {
      // Kubernetes does not check the name in `targetRef`, and that name becomes part of an HAProxy server's name.
      const pod = kind.toLowerCase() === 'pod' && NAME_PART.test(name) ? name : undefined;
      return addresses.filter((ip) => !backendAddressFault(ip, allowLoopback)).map((ip) => ({ ip, pod }));
    });
  const terminating = slice.endpoints.filter(
    ({ conditions }) => conditions?.ready === false && conditions.serving && conditions.terminating,
  );
  return {
    addresses: addressesOf(slice.endpoints.filter(({ conditions }) => conditions?.ready !== false)),
    terminating: addressesOf(terminating),
    ports: slice.ports.flatMap(({ name: portName, port, protocol, appProtocol = '' }) =>
      port && protocol === 'TCP' ? { port, portName, h2c: isH2c(appProtocol) } : [],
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

/** A Route's number means the pods' port, so the Service's port that leads there goes before one with that number. */
function idledPortsOf(service: IdledService, target: TargetPort): Subset['ports'] {
  const leading = service.ports.filter(({ podPort }) => podPort === Number(target));
  return leading.length > 0 ? leading : portsOf(service, target);
}

/** The endpoints of each Service, joined from its slices. Services are named `NAMESPACE/NAME`. */
export class EndpointIndex {
  /** Whether a Service exists. Undefined if that is not known. */
  serviceExists: (service: string) => boolean | undefined = () => undefined;
  private readonly slicesByService = new Map<string, Map<string, Subset>>();
  private readonly idled = new Map<string, IdledService>();
  /** Whether the router had no room for a Service or for one of its slices. */
  isIncomplete: (service: string) => boolean = () => false;

  setIdled(service: string, idled: IdledService | undefined): void {
    if (idled) this.idled.set(service, idled);
    else this.idled.delete(service);
  }

  set(service: string, slice: string, subset: Subset | undefined): void {
    const slices = this.slicesByService.get(service) ?? new Map<string, Subset>();
    if (subset) slices.set(slice, subset);
    else slices.delete(slice);
    if (slices.size > 0) this.slicesByService.set(service, slices);
    else this.slicesByService.delete(service);
  }

  /** How many endpoints `of` would give at most, without making them. An incomplete Service is past every limit. */
  count(service: string, target?: TargetPort): number {
    if (this.isIncomplete(service)) return Number.MAX_SAFE_INTEGER;
    return this.usable(service, target).reduce(
      (sum, { addresses, ports }) => sum + addresses.length * ports.length,
      0,
    );
  }

  /** Says why a Service gives a Route no endpoints, if the cause is a mistake and not a lack of pods. */
  mistakeIn(service: string, target: TargetPort): string | undefined {
    const name = service.slice(service.indexOf('/') + 1);
    const subsets = [...(this.slicesByService.get(service)?.values() ?? [])];
    if (subsets.length === 0)
      return this.serviceExists(service) === false ? `The Service ${name} does not exist.` : undefined;
    if (subsets.some((subset) => portsOf(subset, target).length > 0)) return undefined;
    const ports = subsets
      .flatMap((subset) => subset.ports)
      .map(({ port, portName }) => (portName ? `${port} (${portName})` : port));
    if (ports.length === 0) return undefined;
    const some = [...new Set(ports)].sort().slice(0, MOST_PORTS_NAMED).join(', ');
    return `The pods of the Service ${name} have no port ${JSON.stringify(target)}. They have ${some}.`;
  }

  /** A Service's endpoints, without duplicates. They are sorted, so the order in which slices arrived does not matter. */
  of(service: string, target?: TargetPort): Endpoint[] {
    const all = this.usable(service, target).flatMap(({ addresses, ports }) =>
      ports.flatMap(({ port, portName, h2c }) =>
        addresses.map(({ ip, pod, idled }) => ({ ip, port, portName, pod, h2c, idled })),
      ),
    );
    const distinct = new Map(all.map((each) => [`${each.ip} ${each.port} ${each.portName}`, each]));
    return [...distinct].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, endpoint]) => endpoint);
  }

  private usable(service: string, target: TargetPort): Subset[] {
    const subsets = [...(this.slicesByService.get(service) ?? [])]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, subset]) => ({ ...subset, ports: portsOf(subset, target) }));
    if (subsets.some(({ addresses, ports }) => addresses.length > 0 && ports.length > 0)) return subsets;
    const idled = this.idled.get(service);
    if (idled) return [{ addresses: idled.addresses, ports: idledPortsOf(idled, target) }];
    return subsets.map(({ terminating = [], ports }) => ({ addresses: terminating, ports }));
  }
}
