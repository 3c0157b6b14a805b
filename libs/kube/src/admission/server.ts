import { createServer } from 'node:https';
import {
  type Address,
  drainHttp,
  followFiles,
  formatAddress,
  invalidSetting,
  listen,
  parseTlsFiles,
  type ServiceContext,
} from '#libs/service';
import type { WebhookSettings } from '../settings.js';
import { AdmissionEndpoint, type AdmissionRoutes } from './endpoint.js';

/** Longer than the API server keeps an idle connection, so that we never close one that it is about to use. */
const KEEP_ALIVE_MS = 120_000;

export type WebhookContext = Pick<
  ServiceContext,
  'logger' | 'clock' | 'registry' | 'draining' | 'background' | 'onStop'
> & {
  readonly settings: WebhookSettings & { readonly shutdownGrace: number };
};

function certificateFilesOf({ webhookCert, webhookKey, webhookClientCa }: WebhookSettings): {
  flags: string;
  paths: string[];
} {
  if (webhookCert === undefined || webhookKey === undefined) {
    throw invalidSetting(
      '--webhook-addr needs --webhook-cert and --webhook-key: the API server calls webhooks only over TLS.',
    );
  }
  return webhookClientCa === undefined
    ? { flags: '--webhook-cert or --webhook-key', paths: [webhookCert, webhookKey] }
    : {
        flags: '--webhook-cert, --webhook-key or --webhook-client-ca',
        paths: [webhookCert, webhookKey, webhookClientCa],
      };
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
  const endpoint = new AdmissionEndpoint(routes, logger, context.registry);
  const options = {
    requestCert: settings.webhookClientCa !== undefined,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: 30_000,
  };
  const server = createServer(options, (request, response) => void endpoint.serve(request, response));
  await followFiles(context, {
    ...certificateFilesOf(settings),
    parse: parseTlsFiles,
    use: (files) => server.setSecureContext(files),
  });
  const address = await listen(server, settings.webhookAddr, '--webhook-addr');

  let drained: Promise<void> | undefined;
  const drain = (): Promise<void> => (drained ??= drainHttp(server, settings.shutdownGrace));
  context.draining.addEventListener('abort', () => void drain());
  context.onStop(drain);
  logger.info({ webhookAddress: formatAddress(address) }, 'serving admission webhooks');
  return address;
}
