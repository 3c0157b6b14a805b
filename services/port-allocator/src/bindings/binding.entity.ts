import { Column, Entity, PrimaryColumn } from 'typeorm';
import { mapTable, type View } from '#libs/store';
import { BIGINT, BOOLEAN, JSON_TEXT, TEXT } from '#libs/store/columns';
import { type Binding, BINDINGS, newBinding, RESERVATION_MARKER } from './binding.js';
import { isReleased, type Live, type Phase, promisedUntilOf, type Target, targetOf } from './phase.js';
import { sharedForwardedBy, sharedId, sharedPorts } from './shared-values.js';

/** No column holds the phase. It follows from `kept`, `promisedUntilMs`, and whether the ID is a reservation's. */
@Entity('bindings')
export class BindingEntity {
  @PrimaryColumn('text') id!: string;
  @Column(TEXT) uid!: string;
  @Column(TEXT) origin!: Binding['origin'];
  @Column(TEXT) owner!: string;
  @Column(JSON_TEXT) labels!: Binding['labels'];
  @Column(JSON_TEXT) ports!: Binding['ports'];
  @Column(TEXT) targetAddress!: string | null;
  @Column(BOOLEAN) targetCleared!: true | null;
  @Column(TEXT) hostAddress!: string | null;
  @Column(JSON_TEXT) otherAddresses!: Target['other'];
  @Column(JSON_TEXT) forwardedBy!: Target['forwardedBy'];
  @Column(JSON_TEXT) failures!: Target['failures'];
  @Column(BIGINT) keepMs!: number;
  @Column(BIGINT) ttlMs!: number | null;
  @Column(JSON_TEXT) closedBy!: Binding['closedBy'];
  @Column(JSON_TEXT) pod!: Binding['pod'];
  @Column(BIGINT) revision!: number | null;
  @Column(BOOLEAN) kept!: boolean;
  @Column(BIGINT) expiresAtMs!: number | null;
  @Column(BIGINT) promisedUntilMs!: number | null;
  @Column(BIGINT) createdAtMs!: number;
}

const WITHOUT_TARGET_OR_DEADLINE: Live = {
  kind: 'live',
  target: null,
  expiresAtMs: null,
  promisedUntilMs: null,
};

function phaseOf(stored: BindingEntity): Phase {
  const { id, promisedUntilMs } = stored;
  const token = stored.origin === 'cluster' ? (id.split(RESERVATION_MARKER)[1] ?? null) : null;
  if (!stored.kept && token === null) {
    const {
      targetAddress: address,
      hostAddress,
      otherAddresses: other,
      forwardedBy,
      failures,
      expiresAtMs,
    } = stored;
    if (address === null && expiresAtMs === null && promisedUntilMs === null)
      return WITHOUT_TARGET_OR_DEADLINE;
    const target = address === null ? null : { address, hostAddress, other, forwardedBy, failures };
    return { kind: 'live', target, expiresAtMs, promisedUntilMs };
  }
  // Every phase but `live` is stored with an expiry.
  const expiresAtMs = stored.expiresAtMs ?? 0;
  if (!stored.kept && token !== null) return { kind: 'reserved', token, expiresAtMs, promisedUntilMs };
  return promisedUntilMs === null
    ? { kind: 'kept', expiresAtMs }
    : { kind: 'promised', expiresAtMs, promisedUntilMs, token };
}

function toEntity(binding: Binding): BindingEntity {
  const { id, uid, origin, owner, labels, ports, keepMs, createdAtMs, phase } = binding;
  const target = targetOf(phase);
  return {
    id,
    uid,
    origin,
    owner,
    labels,
    ports,
    targetAddress: target?.address ?? null,
    targetCleared: binding.targetCleared || null,
    hostAddress: target?.hostAddress ?? null,
    otherAddresses: target?.other ?? null,
    forwardedBy: target?.forwardedBy ?? null,
    failures: target?.failures ?? null,
    keepMs,
    ttlMs: binding.ttlMs || null,
    closedBy: binding.closedBy,
    pod: binding.pod,
    revision: binding.revision,
    kept: isReleased(phase),
    expiresAtMs: phase.expiresAtMs,
    promisedUntilMs: promisedUntilOf(phase),
    createdAtMs,
  };
}

function toRow(stored: BindingEntity, view: View): Binding {
  stored.ports = sharedPorts(view, stored.ports);
  stored.id = sharedId(view, stored.id, stored.ports);
  stored.forwardedBy = sharedForwardedBy(view, stored.forwardedBy, stored.ports);
  return newBinding(stored, phaseOf(stored));
}

export const BINDINGS_MAPPING = mapTable(BINDINGS, BindingEntity, { converter: { toEntity, toRow } });
