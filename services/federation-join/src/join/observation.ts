import { CONFLICT_REASONS, type Standing } from './standing.js';
import { NO_ERROR, type Status } from './status-board.js';

/** How the status changes when the controller is read while no join runs. Nothing here starts a join. */
export function changeAfterObserving({ state, errorReason }: Status, standing: Standing): Partial<Status> {
  // A wrong setting stays on show whatever the controller says.
  if (state === 'skipped') return {};
  switch (standing.kind) {
    case 'member':
      return { state: 'joined', clusterName: standing.name, ...NO_ERROR };
    case 'conflict':
      if (state === 'disabled' || state === 'left') return {};
      return { state: 'failed', errorReason: standing.failure.reason, error: standing.failure.message };
    case 'free': {
      const wasInFederation = state === 'joined' || CONFLICT_REASONS.some((reason) => reason === errorReason);
      return wasInFederation ? { state: 'left', clusterName: '', ...NO_ERROR } : {};
    }
  }
}
