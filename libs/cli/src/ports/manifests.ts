import { errorDetailsOf } from '#libs/contracts/error-details';
import { AllocatePolicy, PoolAction, Protocol } from '#libs/contracts/ports';
import type { Manifest } from '#libs/manifests';
import type { Outcome } from '../extension.js';
import type { ManifestHandler } from '../manifest-handler.js';
import { allocatorOf } from './allocator.js';

const ACTIONS: Partial<Record<PoolAction, string>> = {
  [PoolAction.POOL_ACTION_CREATED]: 'created',
  [PoolAction.POOL_ACTION_UPDATED]: 'configured',
};

const POLICIES = {
  default: AllocatePolicy.ALLOCATE_POLICY_DEFAULT,
  average: AllocatePolicy.ALLOCATE_POLICY_AVERAGE,
};

/** They bring YAML and zod, which other commands do without. */
async function loadReaders(): Promise<
  typeof import('#libs/manifests') & typeof import('#libs/manifests/port-pool')
> {
  return { ...(await import('#libs/manifests')), ...(await import('#libs/manifests/port-pool')) };
}

/** Puts the service's refusal at the file, line and field that caused it. */
async function located(error: unknown, manifests: readonly Manifest[]): Promise<never> {
  const { reason, metadata } = errorDetailsOf(error) ?? {};
  const manifest = manifests[Number(metadata?.index)];
  if (!manifest || !metadata) throw error;
  const { ManifestError, portPoolPathOf } = await loadReaders();
  const path = portPoolPathOf(metadata.field ?? 'name', manifest.value);
  const text = metadata.fault ?? (error as { details: string }).details;
  throw new ManifestError(manifest.fault(path, text).problems, reason);
}

function outcomeOf({ namespace, name }: Manifest, action: string): Outcome {
  return { kind: 'PortPool', namespace, name, action };
}

export const poolManifests: ManifestHandler = {
  takes: (manifest) => manifest.is('PortPool'),

  async apply(session, manifests, { dryRun }) {
    const { checkEach, describeFinding, PORT_POOL_API_VERSION, readPortPool } = await loadReaders();
    const read = checkEach(manifests, (manifest) => {
      if (manifest.apiVersion.toLowerCase() !== PORT_POOL_API_VERSION) {
        throw manifest.fault(['apiVersion'], `must be ${PORT_POOL_API_VERSION} for a PortPool.`);
      }
      return { manifest, ...readPortPool(manifest) };
    });
    const pools = read.map(({ manifest, items, policy, attribute, allowedNamespaces, labels }) => ({
      namespace: manifest.namespace,
      name: manifest.name,
      items: items.map(({ protocols, ...item }) => ({
        ...item,
        protocols: protocols.map((protocol) => Protocol[`PROTOCOL_${protocol}`]),
      })),
      allocatePolicy: POLICIES[policy],
      listenerAttribute: attribute,
      allowedNamespaces,
      labels,
    }));
    const { results } = await allocatorOf(session)
      .applyPools({ pools, dryRun })
      .catch((error: unknown) => located(error, manifests));
    return {
      outcomes: manifests.map((manifest, position) => {
        const action = results[position]?.action;
        return outcomeOf(manifest, (action && ACTIONS[action]) ?? 'unchanged');
      }),
      warnings: read.flatMap(({ manifest, warnings }) =>
        warnings.map(
          (warning) => `${manifest.file}:${manifest.lineOf(warning.path)}: ${describeFinding(warning)}`,
        ),
      ),
    };
  },

  async delete(session, manifests, { dryRun }) {
    const { results } = await allocatorOf(session)
      .deletePools({ pools: manifests.map(({ namespace, name }) => ({ namespace, name })), dryRun })
      .catch((error: unknown) => located(error, manifests));
    return {
      outcomes: manifests.map((manifest, position) =>
        outcomeOf(manifest, results[position]?.deleted ? 'deleted' : 'not found'),
      ),
    };
  },
};
