import { readFile } from 'node:fs/promises';
import { createServer, type Server } from 'node:https';
import { createSecureContext } from 'node:tls';
import { pause } from '#libs/retry';
import {
  type Address,
  drainHttp,
  formatAddress,
  invalidSetting,
  listen,
  messageOf,
  type ServiceContext,
} from '#libs/service';
import type { WebhookSettings } from '../settings.js';
import { AdmissionEndpoint, type AdmissionRoutes } from './endpoint.js';

const CHECK_FILES_MS = 2000;
/** Longer than the API server keeps an idle connection, so that we never close one that it is about to use. */
const KEEP_ALIVE_MS = 120_000;

export type WebhookContext = Pick<
  ServiceContext,
  'logger' | 'clock' | 'registry' | 'draining' | 'background' | 'onStop'
> & {
  readonly settings: WebhookSettings & { readonly shutdownGrace: number };
};

interface Identity {
  readonly cert: string;
  readonly key: string;
  readonly ca: string | undefined;
}

async function readIdentity({
  webhookCert,
  webhookKey,
  webhookClientCa,
}: WebhookSettings): Promise<Identity> {
  if (webhookCert === undefined || webhookKey === undefined) {
    throw invalidSetting(
      '--webhook-addr needs --webhook-cert and --webhook-key: the API server calls webhooks only over TLS.',
    );
  }
  const read = async (flag: string, file: string): Promise<string> => {
    const pem = await readFile(file, 'utf8').catch((error: unknown) => {
      throw invalidSetting(`Cannot read ${flag} (${messageOf(error)}). Check its path and permissions.`);
    });
    if (!pem.includes('-----BEGIN '))
      throw invalidSetting(`${flag} names ${file}, which is not in PEM. Name a PEM file.`);
    return pem;
  };
  return {
    cert: await read('--webhook-cert', webhookCert),
    key: await read('--webhook-key', webhookKey),
    ca: webhookClientCa === undefined ? undefined : await read('--webhook-client-ca', webhookClientCa),
  };
}

function usable(identity: Identity): Identity {
  try {
    createSecureContext(identity);
    return identity;
  } catch (error) {
    throw invalidSetting(
      `Cannot use --webhook-cert with --webhook-key (${messageOf(error)}). Give a certificate and its own key.`,
    );
  }
}

/** Polls, because a mounted Secret changes by a swap of links that file watchers miss. */
async function followRotation(
  server: Server,
  first: Identity,
  context: WebhookContext,
  signal: AbortSignal,
): Promise<void> {
  let serving = JSON.stringify(first);
  let lastFault: string | undefined;
  while (await pause(context.clock, CHECK_FILES_MS, signal)) {
    try {
      const identity = await readIdentity(context.settings);
      if (JSON.stringify(identity) !== serving) {
        server.setSecureContext(usable(identity));
        serving = JSON.stringify(identity);
        context.logger.info('the webhook has a new certificate');
      }
      lastFault = undefined;
    } catch (err) {
      if (messageOf(err) !== lastFault) context.logger.warn({ err }, 'the webhook keeps its old certificate');
      lastFault = messageOf(err);
    }
  }
}

/** Serves admission webhooks until the service drains, and gives their address. Without `--webhook-addr` it does nothing. */
export async function serveWebhooks(
  context: WebhookContext,
  routes: AdmissionRoutes,
): Promise<Address | undefined> {
  const { settings, logger } = context;
  if (!settings.webhookAddr) {
    if ((settings.webhookCert ?? settings.webhookKey) === undefined) return undefined;
    throw invalidSetting(
      '--webhook-cert and --webhook-key need --webhook-addr. Say where the webhook listens.',
    );
  }
  const identity = usable(await readIdentity(settings));
  const endpoint = new AdmissionEndpoint(routes, logger, context.registry);
  const options = {
    ...identity,
    requestCert: identity.ca !== undefined,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: 30_000,
  };
  const server = createServer(options, (request, response) => void endpoint.serve(request, response));
  const address = await listen(server, settings.webhookAddr, '--webhook-addr');

  let drained: Promise<void> | undefined;
  const drain = (): Promise<void> => (drained ??= drainHttp(server, settings.shutdownGrace));
  context.draining.addEventListener('abort', () => void drain());
  context.onStop(drain);
  context.background('webhook certificate', (signal) => followRotation(server, identity, context, signal));
  logger.info({ webhookAddress: formatAddress(address) }, 'serving admission webhooks');
  return address;
}
