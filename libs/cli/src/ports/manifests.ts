import { toDuration } from '#libs/contracts/duration';
import { errorDetailsOf } from '#libs/contracts/error-details';
import { AllocatePolicy, PoolAction, Protocol, ProxyProtocol } from '#libs/contracts/ports';
import type { Manifest } from '#libs/manifests';
import type { ManifestHandler, ObjectResult } from '../commands/change-files.js';
import { allocatorOf } from './allocator.js';

const ACTIONS: Partial<Record<PoolAction, string>> = {
  [PoolAction.POOL_ACTION_CREATED]: 'created',
  [PoolAction.POOL_ACTION_UPDATED]: 'configured',
};

const POLICIES = {
  default: AllocatePolicy.ALLOCATE_POLICY_DEFAULT,
  average: AllocatePolicy.ALLOCATE_POLICY_AVERAGE,
};

const PROXY_PROTOCOLS = { v1: ProxyProtocol.PROXY_PROTOCOL_V1, v2: ProxyProtocol.PROXY_PROTOCOL_V2 };

/** Rethrows the allocator's error with the file, line and field that caused it. */
async function rethrowWithLocation(error: unknown, manifests: readonly Manifest[]): Promise<never> {
  const { reason, metadata } = errorDetailsOf(error) ?? {};
  const manifest = manifests[Number(metadata?.index)];
  if (!manifest || !metadata) throw error;
  const { ManifestError, portPoolPathOf } = await import('#libs/manifests');
  const path = portPoolPathOf(metadata.field ?? 'name', manifest.value);
  const text = metadata.fault ?? (error as { details: string }).details;
  throw new ManifestError(manifest.fault(path, text).problems, reason);
}

function resultOf({ namespace, name }: Manifest, action: string): ObjectResult {
  return { kind: 'PortPool', namespace, name, action };
}

function growthRequestOf<T extends { retireAfterMs: number | undefined }>({ retireAfterMs, ...growth }: T) {
  return { ...growth, retireAfter: toDuration(retireAfterMs) };
}

export const poolManifests: ManifestHandler = {
  takes: (manifest) => manifest.is('PortPool'),

  async apply(session, manifests, { dryRun, force }) {
    // The library is imported on first use because it loads js-yaml and zod, which most commands do not need.
    const { checkEach, describeFinding, PORT_POOL_API_VERSION, readPortPool } =
      await import('#libs/manifests');
    const read = checkEach(manifests, (manifest) => {
      if (manifest.apiVersion.toLowerCase() !== PORT_POOL_API_VERSION) {
        throw manifest.fault(['apiVersion'], `must be ${PORT_POOL_API_VERSION} for a PortPool.`);
      }
      return { manifest, ...readPortPool(manifest) };
    });
    const pools = read.map(
      ({
        manifest,
        items,
        policy,
        attribute,
        allowedNamespaces,
        labels,
        excludedPorts,
        quotas,
        proxyProtocol,
        serviceTemplate,
      }) => ({
        namespace: manifest.namespace,
        name: manifest.name,
        items: items.map(({ protocols, growth, ...item }) => ({
          ...item,
          growth: growth && growthRequestOf(growth),
          protocols: protocols.map((protocol) => Protocol[`PROTOCOL_${protocol}`]),
        })),
        allocatePolicy: POLICIES[policy],
        listenerAttribute: attribute,
        allowedNamespaces,
        labels,
        excludedPorts,
        namespaceQuotas: quotas,
        serviceTemplate: serviceTemplate ?? undefined,
        proxyProtocol: proxyProtocol ? PROXY_PROTOCOLS[proxyProtocol] : undefined,
      }),
    );
    const reply = await allocatorOf(session)
      .applyPools({ pools, dryRun, force })
      .catch((error: unknown) => rethrowWithLocation(error, manifests));
    return {
      results: manifests.map((manifest, position) => {
        const action = reply.results[position]?.action;
        return resultOf(manifest, (action && ACTIONS[action]) ?? 'unchanged');
      }),
      warnings: read.flatMap(({ manifest, warnings }, position) => [
        ...warnings.map(
          (warning) => `${manifest.file}:${manifest.lineOf(warning.path)}: ${describeFinding(warning)}`,
        ),
        ...(reply.results[position]?.pool?.warnings ?? []).map(
          (warning) => `${manifest.file}:${manifest.lineOf([])}: ${warning}`,
        ),
      ]),
    };
  },

  async delete(session, manifests, { dryRun }) {
    const reply = await allocatorOf(session)
      .deletePools({ pools: manifests.map(({ namespace, name }) => ({ namespace, name })), dryRun })
      .catch((error: unknown) => rethrowWithLocation(error, manifests));
    return {
      results: manifests.map((manifest, position) =>
        resultOf(manifest, reply.results[position]?.deleted ? 'deleted' : 'not found'),
      ),
    };
  },
};
