import { isJsonObject, type JsonObject, parseJson } from '#libs/json';
import { unlessAborted } from '#libs/async';
import { isNetworkError, isNeuVectorSessionLost } from '#libs/retry';
import { FleetError } from '#libs/service';
import type { Call, Connection } from './connection.js';
import { Refusal, unexpectedAnswer } from './errors.js';
import type { HttpResponse } from './http.js';
import type { Session } from './session.js';

/** `secrets` are removed from the controller's error messages. */
type CallOptions = Pick<Call, 'signal' | 'timeoutMs'> & { readonly secrets?: readonly string[] };

/** Calls the controller's REST API as one user or API key. A response with an error status throws a Refusal. */
export class Client {
  constructor(
    private readonly connection: Connection,
    private readonly currentSession: () => Session,
  ) {}

  /** The session changes when the credentials do. */
  get session(): Session {
    return this.currentSession();
  }

  async get(path: string, options: CallOptions): Promise<JsonObject> {
    const call = { method: 'GET', path, ...options } as const;
    // One retry, because the controller may have closed an idle connection just as it was reused.
    const text = await this.send(call).catch((error: unknown) => {
      if (error instanceof FleetError && isNetworkError(error.cause)) return this.send(call);
      throw error;
    });
    const body = parseJson(text);
    if (!isJsonObject(body)) throw unexpectedAnswer(`GET ${path}`);
    return body;
  }

  /** A POST is never repeated here, even after a lost session, because the caller counts its attempts. */
  async post(path: string, body: object, { secrets, ...options }: CallOptions): Promise<void> {
    await this.send({ method: 'POST', path, body, ...options }, secrets);
  }

  private async send(call: Call, secrets: readonly string[] = [], afterRenewal = false): Promise<string> {
    call.signal?.throwIfAborted();
    const { session } = this;
    const authentication = await unlessAborted(session.authenticate(), call.signal);
    const send = (): Promise<HttpResponse> => this.connection.send(call, authentication);
    const answer = await (session.pace?.(send, call.signal) ?? send());
    if (isNeuVectorSessionLost(answer.status)) {
      const renewed = session.onRejected(authentication, afterRenewal);
      if (renewed && call.method === 'GET' && !afterRenewal) return this.send(call, secrets, true);
    } else session.onAccepted?.();
    if (answer.status >= 200 && answer.status < 300) return answer.text;
    const hidden = [...secrets, ...Object.values(authentication), ...session.secrets];
    throw new Refusal(`${call.method} ${call.path}`, answer, hidden);
  }
}
