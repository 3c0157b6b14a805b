import { integerFrom, oneOf, parseBoolean } from '#libs/service';
import { AttributeReader, withDefaults } from '../cloud/attribute.js';
import type { ListenerAttribute, Protocol } from '../driver.js';
import type { Models } from './api.js';

export type ListenerSettings = Pick<
  Models.CreateListenerRequest,
  'HealthCheck' | 'Scheduler' | 'SessionExpireTime' | 'SessionType'
>;

/** Tencent's defaults. */
const CHECK_DEFAULTS = { TimeOut: 2, IntervalTime: 5, HealthNum: 3, UnHealthNum: 3 };
/** As a `CheckPort`, this value goes back to checking the target's own port. */
const TARGET_PORT = -1;

function healthCheckOf(check: AttributeReader, isIpv6: boolean): Models.HealthCheck {
  const details = {
    TimeOut: check.integer('timeout', 2, 60),
    IntervalTime: check.integer('intervalTime', isIpv6 ? 5 : 2, 300),
    HealthNum: check.integer('healthNum', 2, 10),
    UnHealthNum: check.integer('unHealthNum', 2, 10),
    CheckPort: check.integer('healthCheckPort', 1, 65_535),
  };
  // As in BCS, a healthCheck that does not say `enabled: true` turns the check off.
  if (!check.read('enabled', parseBoolean)) return { HealthSwitch: 0 };
  const { TimeOut = CHECK_DEFAULTS.TimeOut, IntervalTime = CHECK_DEFAULTS.IntervalTime } = details;
  if (TimeOut >= IntervalTime)
    throw check.invalidField('timeout', `expected less than intervalTime, which is ${IntervalTime}`);
  return { HealthSwitch: 1, ...details };
}

function parseSessionTime(text: string): number {
  return text === '0' ? 0 : integerFrom(30, 3600)(text);
}

/** Translates a `listenerAttribute` into the settings of a CLB listener. It throws for what Tencent would refuse. */
export function listenerSettings(
  attribute: ListenerAttribute,
  protocol: Protocol,
  isIpv6 = false,
): ListenerSettings {
  const fields = new AttributeReader(attribute);
  const check = fields.section('healthCheck');
  const sessionType = fields.read('sessionType', oneOf(['NORMAL', 'QUIC_CID']));
  const sessionTime = fields.read('sessionTime', parseSessionTime);
  const scheduler = fields.read('lbPolicy', oneOf(['WRR', 'LEAST_CONN']));
  const needsWrr = sessionType === 'QUIC_CID' || Boolean(sessionTime);
  if (scheduler === 'LEAST_CONN' && needsWrr)
    throw fields.invalidField(
      'lbPolicy',
      'expected WRR, which a sessionTime and the sessionType QUIC_CID need',
    );
  if (isIpv6 && protocol === 'UDP' && sessionType === 'QUIC_CID')
    throw fields.invalidField('sessionType', 'expected NORMAL, as an IPv6 CLB does not support QUIC_CID');
  // The settings that exclude each other are sent together, because a listener may still have the other from before.
  const session =
    scheduler === 'LEAST_CONN' ? { time: 0, type: 'NORMAL' } : { time: sessionTime, type: sessionType };
  return {
    HealthCheck: check && healthCheckOf(check, isIpv6),
    Scheduler: needsWrr ? 'WRR' : scheduler,
    SessionExpireTime: session.time,
    // A pool has one attribute for both protocols, but only a UDP listener has a session type.
    SessionType: protocol === 'UDP' ? session.type : undefined,
  };
}

function checkWithDefaults(
  check: Models.HealthCheck | undefined,
  present: Models.HealthCheck = {},
): Models.HealthCheck {
  // Tencent's default health check would keep traffic from each new target for about 15 s, so ours is to have none.
  if (check?.HealthSwitch !== 1) return { HealthSwitch: 0 };
  const CheckPort = (present.CheckPort ?? 0) > 0 ? TARGET_PORT : undefined;
  return withDefaults(check, { ...CHECK_DEFAULTS, CheckPort });
}

/** Gives each setting that the attribute leaves out its default. `present` is the listener, if it exists. */
export function completeSettings(
  settings: ListenerSettings,
  protocol: Protocol,
  present?: Models.Listener,
): ListenerSettings {
  // Tencent may report a setting as null. Resetting such a setting would modify the listener in every pass.
  const resets = {
    Scheduler: present?.Scheduler ? 'WRR' : undefined,
    SessionExpireTime: present?.SessionExpireTime ? 0 : undefined,
    SessionType: protocol === 'UDP' && present?.SessionType ? 'NORMAL' : undefined,
  };
  return {
    ...withDefaults(settings, resets),
    HealthCheck: checkWithDefaults(settings.HealthCheck, present?.HealthCheck ?? undefined),
  };
}
