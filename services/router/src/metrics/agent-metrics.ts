import { Injectable } from '@nestjs/common';
import { Counter, Gauge, Registry, Summary } from 'prom-client';
import { VERSION } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import type { ConfigPlan } from '../config/plan.js';
import type { Verdict } from '../routes/route.js';
import type { RouterSettings } from '../settings/settings.js';

/** The agent's own metrics. Names without `fleetport_` are those of the OpenShift router. */
@Injectable()
export class AgentMetrics {
  readonly registry: Registry;
  readonly reloadSeconds: Summary;
  readonly writeConfigSeconds: Summary;
  readonly reloadFailure: Gauge;
  readonly restarts: Counter;
  readonly oldWorkers: Gauge;
  readonly serverCommands: Counter;
  readonly requestMicroseconds: Summary;
  readonly requestBytes: Summary;
  readonly responseBytes: Summary;
  readonly revocationListExpiry: Gauge;
  private readonly routes: Gauge;
  private readonly certificateExpiry: Gauge;

  constructor(@InjectSettings() { metrics, maxConnections }: RouterSettings, registry: Registry) {
    // In the other modes the metrics go to a registry that nothing reads, so the telemetry RPC does not have them.
    this.registry = metrics === 'prometheus' ? registry : new Registry();
    const registers = [this.registry];
    const counter = (name: string, help: string): Counter => new Counter({ name, help, registers });
    const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
      new Gauge({ name, help, labelNames, registers });
    const summary = (name: string, help: string, ...labelNames: string[]): Summary =>
      new Summary({ name, help, labelNames, percentiles: [], registers });

    this.reloadSeconds = summary(
      'template_router_reload_seconds',
      'Time to start HAProxy with a new configuration.',
    );
    this.writeConfigSeconds = summary(
      'template_router_write_config_seconds',
      'Time to render and write a configuration.',
    );
    this.requestMicroseconds = summary(
      'http_request_duration_microseconds',
      'Time to answer at /metrics.',
      'handler',
    );
    this.requestBytes = summary('http_request_size_bytes', 'Sizes of requests for /metrics.', 'handler');
    this.responseBytes = summary(
      'http_response_size_bytes',
      'Sizes of answers at /metrics, before compression.',
      'handler',
    );
    this.reloadFailure = gauge(
      'template_router_reload_failure',
      '1 from a failed reload until the configuration is as wanted.',
    );
    this.restarts = counter(
      'fleetport_router_haproxy_restarts_total',
      'Times that HAProxy died or hung, and was started again.',
    );
    this.serverCommands = counter(
      'fleetport_router_server_commands_total',
      'Runtime commands that changed servers without a reload.',
    );
    this.routes = gauge(
      'fleetport_router_routes',
      'Routes, as Admitted or by the reason for their rejection.',
      'state',
    );
    this.certificateExpiry = gauge(
      'fleetport_router_certificate_expiry_timestamp_seconds',
      "When a Route's certificate expires. Both labels are empty for the default certificate.",
      'namespace',
      'route',
    );
    this.revocationListExpiry = gauge(
      'fleetport_router_revocation_list_expiry_timestamp_seconds',
      'When a downloaded revocation list expires, or 0 if there is none yet.',
      'url',
    );
    this.oldWorkers = gauge(
      'fleetport_router_old_workers',
      'Replaced HAProxy processes that still serve connections.',
    );
    const [major, minor] = VERSION.split('.');
    // A build does not record its commit. Prometheus reads an empty label as no label.
    const build = { major, minor, gitVersion: `v${VERSION}`, gitCommit: '' };
    gauge(
      'openshift_build_info',
      "Always 1; the labels give Fleetport's version.",
      ...Object.keys(build),
    ).set(build, 1);
    if (maxConnections === undefined) return;
    gauge('haproxy_max_connections', 'How many connections HAProxy takes at once.').set(maxConnections);
  }

  reportCertificates({ routes, tls }: ConfigPlan): void {
    this.certificateExpiry.reset();
    for (const { namespace, name, certificate } of [{ namespace: '', name: '', ...tls }, ...routes]) {
      if (certificate) this.certificateExpiry.set({ namespace, route: name }, certificate.expiresMs / 1000);
    }
  }

  countRoutes(decided: Iterable<{ readonly verdict: Verdict }>): void {
    const counts = new Map([['Admitted', 0]]);
    for (const { verdict } of decided) {
      const state = verdict.reason ?? 'Admitted';
      counts.set(state, (counts.get(state) ?? 0) + 1);
    }
    this.routes.reset();
    for (const [state, count] of counts) this.routes.set({ state }, count);
  }
}
