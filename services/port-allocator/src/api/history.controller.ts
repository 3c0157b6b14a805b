import { Clock } from '#libs/async';
import * as api from '#libs/contracts/ports';
import { pageOf } from '#libs/service';
import { Access, GrpcController, InNamespaces } from '#libs/service/nest';
import { Store, type View } from '#libs/store';
import { BINDINGS_IN_ORDER, isLive } from '../bindings/binding.js';
import { HISTORY_IN_ORDER, segmentLengthOf, type Tenure, tenuresOf } from '../history/history.js';
import { journalIn } from '../history/journal.js';
import { nameOf } from '../names.js';
import { PROTOCOLS } from './encode.js';
import { decodeScope, listedIn } from './listing.js';
import { decodeSlotFilter } from './slot-filter.js';

/** Starts the keys of the present holders, and sorts before the digits with which a stored tenure's ID starts. */
const PRESENT = '+';

/** The present holders by name, and then the earlier ones, latest first. */
function* tenuresAfter(view: View, prefix: string, key = PRESENT): Generator<Tenure> {
  const isAmongPresent = key.startsWith(PRESENT);
  if (isAmongPresent) {
    const [lastId = ''] = key.slice(PRESENT.length).split(' ');
    // The range starts just before the last page's binding, which may have more slots.
    for (const binding of view.index(BINDINGS_IN_ORDER).range({ prefix, after: lastId.slice(0, -1) })) {
      if (!isLive(binding)) continue;
      for (const [position, tenure] of tenuresOf(binding, (port) => segmentLengthOf(view, port)).entries()) {
        const id = `${PRESENT}${binding.id} ${String(position).padStart(3, '0')}`;
        if (id > key) yield { id, ...tenure };
      }
    }
  }
  yield* view.index(HISTORY_IN_ORDER).range({ after: isAmongPresent ? undefined : key });
}

function encodeTenure(tenure: Tenure): api.HistoryEntry {
  const { uid, owner, item, untilMs } = tenure;
  const pool = nameOf(tenure.pool);
  return {
    ...nameOf(tenure.binding),
    uid,
    owner,
    poolNamespace: pool.namespace,
    pool: pool.name,
    item,
    protocol: PROTOCOLS[tenure.protocol],
    startPort: tenure.port,
    endPort: tenure.lastPort,
    targetAddress: tenure.targetAddress ?? '',
    startTime: new Date(tenure.fromMs),
    endTime: untilMs === null ? undefined : new Date(untilMs),
  };
}

@GrpcController(api.PortAllocatorServiceService, api.descriptors)
export class HistoryController {
  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
  ) {}

  @Access('read')
  @InNamespaces(listedIn)
  listHistory(request: api.ListHistoryRequest): Promise<api.ListHistoryResponse> {
    const [scope, filter] = [
      decodeScope('history', { ...request, labelSelector: '' }),
      decodeSlotFilter(request),
    ];
    const atMs = request.time?.getTime();
    const isWanted = (tenure: Tenure): boolean =>
      filter.includes(tenure, tenure.lastPort) &&
      (atMs === undefined || (tenure.fromMs <= atMs && atMs <= (tenure.untilMs ?? Infinity))) &&
      scope.includes({ id: tenure.binding, labels: null });
    return this.store.read((view) => {
      const { items, nextPageToken } = pageOf(request, {
        scope: `${scope.text} ${request.name} ${filter.text} ${atMs ?? ''}`,
        *after(key) {
          for (const tenure of tenuresAfter(view, scope.prefix, key)) if (isWanted(tenure)) yield tenure;
        },
        keyOf: ({ id }) => id,
      });
      return {
        entries: items.map(encodeTenure),
        nextPageToken,
        completeSince: new Date(journalIn(view).historyFromMs || this.clock.nowMs()),
      };
    });
  }
}
