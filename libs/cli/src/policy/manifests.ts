import type * as api from '#libs/contracts/policy';
import type { Manifest } from '#libs/manifests';
import type { ChangeOptions, ManifestHandler, Report } from '../manifest-handler.js';
import type { Session } from '../session.js';
import { describeEffects, detectorOf, wantsSummaryOnly } from './format.js';

export function reportOf({ objects, warnings, ...effects }: api.ApplyResponse | api.DeleteResponse): Report {
  return {
    outcomes: objects.map(({ object, action }) => ({
      kind: object?.kind ?? '',
      namespace: object?.namespace ?? '',
      name: object?.name ?? '',
      action: action.replace('ACTION_', '').replace('_', ' ').toLowerCase(),
    })),
    warnings: warnings.map(({ message }) => message),
    summary: { data: effects, describe: () => describeEffects(effects) },
  };
}

async function requestOf(
  session: Session,
  manifests: readonly Manifest[],
  { dryRun, details }: ChangeOptions,
): Promise<Partial<api.ApplyRequest>> {
  const { bundleManifests } = await import('#libs/manifests');
  return { manifests: bundleManifests(manifests), dryRun, summaryOnly: wantsSummaryOnly(session, details) };
}

/** Takes every kind that no other service does. */
export const policyManifests: ManifestHandler = {
  apply: async (session, manifests, options) =>
    reportOf(await detectorOf(session).apply(await requestOf(session, manifests, options))),
  delete: async (session, manifests, options) =>
    reportOf(await detectorOf(session).delete(await requestOf(session, manifests, options))),
};
