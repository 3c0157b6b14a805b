import { createServer } from 'node:https';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { invalidSetting, messageOf, parseTlsFiles } from '#libs/service';
import { FileWatcher, HttpListeners, InjectSettings } from '#libs/service/nest';
import { metricsAddressOf } from '../settings/metrics-settings.js';
import type { RouterSettings } from '../settings/settings.js';

/** The OpenShift router takes IANA's names, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256. */
function opensslNameOf(cipher: string): string {
  const [, exchange, rest = ''] = /^TLS_(\w+)_WITH_(\w+)$/.exec(cipher) ?? [];
  if (exchange === undefined) return cipher;
  const encryption = rest.replace('AES_', 'AES').replace('_CBC', '').replace('POLY1305_SHA256', 'POLY1305');
  return (exchange === 'RSA' ? encryption : `${exchange}_${encryption}`).replaceAll('_', '-');
}

function tlsOptionsOf(settings: RouterSettings): SecureContextOptions {
  const options = {
    minVersion: settings.metricsTlsMinVersion,
    ciphers: settings.metricsTlsCiphers?.split(':').map(opensslNameOf).join(':'),
    ecdhCurve: settings.metricsTlsCurves?.split(/[\s:,]+/).join(':'),
  };
  try {
    createSecureContext(options);
    return options;
  } catch (error) {
    throw invalidSetting(
      `--metrics-tls-ciphers or --metrics-tls-curves: ${messageOf(error)}. Name only what OpenSSL knows.`,
    );
  }
}

/** Serves /metrics and the probes over TLS, where the OpenShift router does. */
@Injectable()
export class TlsListener implements OnModuleInit {
  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly listeners: HttpListeners,
    private readonly files: FileWatcher,
  ) {}

  async onModuleInit(): Promise<void> {
    const { metricsTlsCert, metricsTlsKey } = this.settings;
    const address = metricsAddressOf(this.settings);
    if (!metricsTlsCert || !metricsTlsKey || !address) return;
    const options = tlsOptionsOf(this.settings);
    const server = createServer(this.listeners.serverOptions());
    await this.files.watch({
      flags: '--metrics-tls-cert or --metrics-tls-key',
      paths: [metricsTlsCert, metricsTlsKey],
      parse: parseTlsFiles,
      use: (files) => server.setSecureContext({ ...files, ...options }),
    });
    await this.listeners.listen('main', server, address, '--listen-addr');
  }
}
