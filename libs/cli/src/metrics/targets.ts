import { connectMetrics, type MetricsClient, type Target } from '#libs/contracts/metrics';
import { readTargets, TARGET_FIELDS } from '#libs/overview';
import { FleetError, quote } from '#libs/service';
import type { ResourceKind } from '../extension.js';
import type { Column } from '../output/table.js';
import type { Session } from '../session.js';

const TARGET_COLUMNS: readonly Column<Target>[] = TARGET_FIELDS.map(({ header, cell }) => ({
  header: header.toUpperCase(),
  cell: (target) => cell(target).text,
}));

export function gatewayOf(session: Session): MetricsClient {
  return session.client('metrics-gateway', connectMetrics);
}

export const targets: ResourceKind = {
  names: ['targets', 'target'],

  async get(session, { names }) {
    const gateway = gatewayOf(session);
    const named = await Promise.all(names.map((name) => gateway.getTarget({ name, refresh: true })));
    const [only] = named;
    const whenEmpty = 'There are no targets. Add one with "fleetport add target NAME URL".';
    if (only && named.length === 1) session.printer.one(only, TARGET_COLUMNS);
    else
      session.printer.list(names.length > 0 ? named : await readTargets(gateway), TARGET_COLUMNS, whenEmpty);
  },

  async delete(session, { names }, dryRun) {
    const gateway = gatewayOf(session);
    // A first pass that changes nothing, so that one wrong name leaves the others in place.
    for (const name of names) {
      if ((await gateway.deleteTarget({ name, dryRun: true })).deleted) continue;
      const message = `There is no target ${quote(name)}. List them with "fleetport get targets".`;
      throw new FleetError('NOT_FOUND', 'TARGET_NOT_FOUND', message);
    }
    if (!dryRun) for (const name of names) await gateway.deleteTarget({ name });
    const items = names.map((name) => ({ kind: 'Target', name, action: 'deleted' }));
    session.printer.result({ items }, () =>
      names.map((name) => `target/${name} deleted${dryRun ? ' (dry run)' : ''}\n`).join(''),
    );
  },
};
