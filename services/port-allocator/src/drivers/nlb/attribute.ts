import type { ModifyTargetGroupInput } from '@aws-sdk/client-elastic-load-balancing-v2';
import { oneOf, parseText } from '#libs/service';
import { AttributeReader, withDefaults } from '../cloud/attribute.js';
import type { ListenerAttribute, Protocol } from '../driver.js';

export interface GroupSettings {
  readonly healthCheck: Omit<ModifyTargetGroupInput, 'TargetGroupArn'>;
  readonly attributes: ReadonlyMap<string, string>;
}

function healthCheckOf(check: AttributeReader): GroupSettings['healthCheck'] {
  const protocol = check.read('healthCheckProtocol', oneOf(['TCP', 'HTTP', 'HTTPS']));
  const overHttp = protocol === 'HTTP' || protocol === 'HTTPS';
  const codes = overHttp ? check.read('httpCodeValues', parseText) : undefined;
  return {
    HealthCheckProtocol: protocol,
    HealthCheckPort: check.integer('healthCheckPort', 1, 65_535)?.toString(),
    HealthCheckPath: overHttp ? check.read('httpCheckPath', parseText) : undefined,
    HealthCheckTimeoutSeconds: check.integer('timeout', 2, 120),
    HealthCheckIntervalSeconds: check.integer('intervalTime', 5, 300),
    HealthyThresholdCount: check.integer('healthNum', 2, 10),
    UnhealthyThresholdCount: check.integer('unHealthNum', 2, 10),
    Matcher: codes === undefined ? undefined : { HttpCode: codes },
  };
}

function attributeOf(entry: AttributeReader): [string, string] {
  const key = entry.read('key', parseText);
  if (key === undefined) throw entry.invalidField('key', 'expected the name of a target group attribute');
  return [key, entry.read('value', parseText) ?? ''];
}

/** Translates a `listenerAttribute` into the settings of a target group. */
export function groupSettings(attribute: ListenerAttribute): GroupSettings {
  const fields = new AttributeReader(attribute);
  const check = fields.section('healthCheck');
  return {
    healthCheck: check ? healthCheckOf(check) : {},
    attributes: new Map(fields.list('awsAttributes').map(attributeOf)),
  };
}

/** Gives each setting of a health check that the attribute leaves out AWS's default. */
export function completeHealthCheck(check: GroupSettings['healthCheck']): GroupSettings['healthCheck'] {
  const { HealthCheckProtocol = 'TCP', HealthCheckIntervalSeconds = 30 } = check;
  return withDefaults(check, {
    HealthCheckProtocol,
    HealthCheckPort: 'traffic-port',
    HealthCheckIntervalSeconds,
    // The default is cut to fit into a short interval.
    HealthCheckTimeoutSeconds: Math.min(
      HealthCheckProtocol === 'HTTP' ? 6 : 10,
      HealthCheckIntervalSeconds - 1,
    ),
    HealthyThresholdCount: 5,
    UnhealthyThresholdCount: 2,
    ...(HealthCheckProtocol !== 'TCP' && { HealthCheckPath: '/', Matcher: { HttpCode: '200-399' } }),
  });
}

/** AWS's defaults for the attributes that Fleetport does not set itself. The API has no call that resets one. */
export function awsDefaultsFor(protocols: readonly Protocol[]): [string, string][] {
  return Object.entries({
    'proxy_protocol_v2.enabled': 'false',
    'stickiness.enabled': 'false',
    'target_group_health.dns_failover.minimum_healthy_targets.count': '1',
    'target_group_health.dns_failover.minimum_healthy_targets.percentage': 'off',
    'target_group_health.unhealthy_state_routing.minimum_healthy_targets.count': '1',
    'target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage': 'off',
    'target_health_state.unhealthy.draining_interval_seconds': '0',
    // A group with UDP cannot change these two.
    ...(!protocols.includes('UDP') && {
      'preserve_client_ip.enabled': 'false',
      'target_health_state.unhealthy.connection_termination.enabled': 'true',
    }),
  });
}
