import { X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { TLSSocket } from 'node:tls';
import { Injectable } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { expectingServerName, FleetError, formatAddress, invalidSetting, Logger, quote } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import type { ConnectedSettings } from '../settings.js';
import { Records } from '../state/records.js';
import { readCertificates } from './certificates.js';
import type { TlsOptions } from './http.js';
import { parseFingerprint, pinnedCertificates } from './pinned-certificate.js';

const fingerprintOf = ({ fingerprint256 }: X509Certificate): string =>
  fingerprint256.replaceAll(':', '').toLowerCase();

/** Decides whether the server at `CTRL_API_SERVICE` is the controller, before any credentials are sent to it. */
@Injectable()
export class ControllerTrust {
  readonly tls: TlsOptions;
  private readonly address: string;

  constructor(
    @InjectSettings() private readonly settings: ConnectedSettings,
    private readonly records: Records,
    private readonly logger: Logger,
    registry: Registry,
  ) {
    const { server, ctrlCaFile, ctrlCertFile, ctrlTlsInsecure, ctrlTlsServerName } = settings;
    this.address = formatAddress(server).toLowerCase();
    if (ctrlTlsInsecure && ctrlCaFile !== undefined)
      throw invalidSetting('CTRL_TLS_INSECURE skips the check that CTRL_CA_FILE asks for. Set only one.');
    const name = expectingServerName(ctrlTlsServerName);
    if (ctrlCaFile !== undefined) this.tls = { ...name, ca: readCertificates('CTRL_CA_FILE', ctrlCaFile) };
    else if (ctrlTlsInsecure) {
      this.tls = { ...name, rejectUnauthorized: false };
      logger.warn("The controller's certificate is not verified, because CTRL_TLS_INSECURE is set.");
    } else {
      this.tls = { ...name, verify: (socket) => this.verify(socket) };
      if (ctrlCertFile !== undefined && !this.mountedFingerprints())
        logger.warn(
          `CTRL_CERT_FILE ${quote(ctrlCertFile)} does not exist, so the first certificate is trusted.`,
        );
    }
    new Gauge({
      name: 'fleetport_neuvector_tls_verified',
      help: "1 if the controller's certificate is verified, and 0 with CTRL_TLS_INSECURE.",
      registers: [registry],
    }).set(Number(!ctrlTlsInsecure));
  }

  /** Replaces the pinned certificate. */
  async pin(text: string): Promise<void> {
    const fingerprint = parseFingerprint(text);
    if (!fingerprint) {
      const message = `${quote(text)} is not a SHA-256 fingerprint. Give the 64 digits that the error shows.`;
      throw new FleetError('INVALID_ARGUMENT', 'INVALID_FINGERPRINT', message);
    }
    if (!this.tls.verify || this.mountedFingerprints()) {
      const message =
        'No certificate is pinned while CTRL_CA_FILE, CTRL_CERT_FILE or CTRL_TLS_INSECURE decides. Change that setting or its file.';
      throw new FleetError('FAILED_PRECONDITION', 'CERTIFICATE_NOT_PINNED', message);
    }
    await this.records.requireDatabase();
    await this.pinned(() => fingerprint);
  }

  private async verify(socket: TLSSocket): Promise<void> {
    const certificate = socket.getPeerX509Certificate();
    if (!certificate) throw this.untrusted('shows no certificate. Check CTRL_API_SERVICE');
    const shown = fingerprintOf(certificate);
    const mounted = this.mountedFingerprints();
    if (mounted && !mounted.includes(shown))
      throw this.untrusted(
        `shows the certificate ${shown}, which is not in CTRL_CERT_FILE. Give that file the controller's certificate`,
      );
    // A certificate that was verified another way is pinned too, so that a stranger's is never the first one seen.
    const pinned = await this.pinned((before) => (mounted ? shown : (before ?? shown)));
    if (shown !== pinned && !socket.authorized)
      throw this.untrusted(
        `has changed its certificate. If the new one is the controller's, run "fleetport join trust-certificate ${shown}"`,
      );
  }

  /** The file is read for each new connection, so a renewal needs no restart. It may be an optional Secret. */
  private mountedFingerprints(): string[] | undefined {
    const file = this.settings.ctrlCertFile;
    if (file === undefined || !existsSync(file)) return undefined;
    return readCertificates('CTRL_CERT_FILE', file).map((pem) => fingerprintOf(new X509Certificate(pem)));
  }

  private async pinned(choose: (before: string | undefined) => string): Promise<string> {
    const { records, address: id } = this;
    const before = (await records.get(pinnedCertificates, id))?.fingerprint;
    if (choose(before) === before && !records.whyUnsaved(pinnedCertificates, id)) return choose(before);
    const { row, isNew } = await records.update(pinnedCertificates, id, (stored) => {
      const fingerprint = choose(stored?.fingerprint);
      return { row: { id, fingerprint }, isNew: fingerprint !== stored?.fingerprint };
    });
    if (isNew) this.logger.info({ fingerprint: row.fingerprint }, "pinned the controller's certificate");
    return row.fingerprint;
  }

  private untrusted(cause: string): FleetError {
    const message = `No credentials were sent to ${this.address}, which ${cause}.`;
    return new FleetError('UNAVAILABLE', 'CONTROLLER_UNTRUSTED', message);
  }
}
