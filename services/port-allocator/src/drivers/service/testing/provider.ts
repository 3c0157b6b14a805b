import { systemClock } from '#libs/async';
import { SERVICES } from '#libs/kube/resources';
import { onCleanUp } from '#test/cleanup';

/**
 * Plays a cloud's controller: it gives each Service of type LoadBalancer that has no class an address in 192.0.2.0/24.
 * `addresses` has the last address of each Service that it has ever served, by `namespace/name`.
 */
export function startProvider(client) {
  const addresses = new Map<string, string>();
  const stopping = new AbortController();
  let count = 0;
  const serve = async () => {
    for (const { metadata, spec, status } of await client.list(SERVICES)) {
      if (spec.type !== 'LoadBalancer' || spec.loadBalancerClass || status.loadBalancer.ingress) continue;
      const ip = `192.0.2.${++count}`;
      addresses.set(`${metadata.namespace}/${metadata.name}`, ip);
      await client.mergePatch(
        SERVICES,
        metadata,
        { status: { loadBalancer: { ingress: [{ ip }] } } },
        { subresource: 'status' },
      );
    }
  };
  const running = (async () => {
    while (!stopping.signal.aborted) {
      // A Service may be deleted between the list and the patch.
      await serve().catch(() => undefined);
      await systemClock.sleep(100);
    }
  })();
  onCleanUp(() => (stopping.abort(), running));
  return { addresses };
}
