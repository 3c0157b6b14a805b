import { Injectable } from '@nestjs/common';
import { isCertificateError } from '#libs/retry';
import { FleetError, formatAddress } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import type { ConnectedSettings } from '../settings.js';
import { ControllerTrust } from './controller-trust.js';
import { HttpClient, type HttpRequest, type HttpResponse, NoResponseError, TooLongError } from './http.js';

export interface Call extends Pick<HttpRequest, 'method' | 'path' | 'signal' | 'timeoutMs'> {
  readonly body?: object;
}

/** The HTTPS connections to this cluster's controller. The join and the exporter share them. */
@Injectable()
export class Connection {
  readonly address: string;
  private readonly http: HttpClient;

  constructor(@InjectSettings() settings: ConnectedSettings, trust: ControllerTrust) {
    this.address = formatAddress(settings.server);
    this.http = new HttpClient(`https://${this.address}`, settings.maxAnswerSize, trust.tls);
  }

  /** Returns the controller's response, whatever its status. */
  async send(call: Call, authentication: Readonly<Record<string, string>> = {}): Promise<HttpResponse> {
    // The controller compresses its response only if accept-encoding is exactly "gzip".
    const headers = { 'accept-encoding': 'gzip', 'content-type': 'application/json', ...authentication };
    const body = call.body && JSON.stringify(call.body);
    try {
      return await this.http.send({ ...call, headers, body });
    } catch (error) {
      throw error instanceof NoResponseError ? this.unreachable(error) : error;
    }
  }

  close(): Promise<void> {
    return this.http.close();
  }

  private unreachable(cause: NoResponseError): FleetError {
    if (cause.cause instanceof FleetError)
      return new FleetError('UNAVAILABLE', 'CONTROLLER_UNTRUSTED', cause.message, {}, { cause });
    if (cause.cause instanceof TooLongError) {
      const message = `Cannot read from the controller: ${cause.message}. Raise --max-answer-size, and the memory limit with it.`;
      return new FleetError('UNAVAILABLE', 'CONTROLLER_ERROR', message, {}, { cause });
    }
    const [reason, fix] = isCertificateError(cause)
      ? [
          'CONTROLLER_UNTRUSTED',
          "Check CTRL_CA_FILE and CTRL_TLS_SERVER_NAME; NeuVector's self-made certificate is named neuvector.",
        ]
      : ['CONTROLLER_UNREACHABLE', 'Check CTRL_API_SERVICE, and that the controller runs.'];
    const message = `Cannot call the controller at ${this.address}: ${cause.message.trim()}. ${fix}`;
    return new FleetError('UNAVAILABLE', reason, message, {}, { cause });
  }
}
