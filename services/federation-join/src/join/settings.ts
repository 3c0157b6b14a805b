import { JOIN_BACKOFF } from '#libs/retry';
import { flagOf, parseText, type Setting, setting, type SettingsOf } from '#libs/service';

// These settings are validated only when a join is planned, because a wrong one must skip the join and not stop the
// service.

function text(variable: string, placeholder: string, description: string): Setting<string | undefined> {
  return setting({ description, placeholder, variables: [variable], parse: parseText });
}

function secret(variable: string, placeholder: string, description: string): Setting<string | undefined> {
  return { ...text(variable, placeholder, description), secret: true };
}

function toggleText(variable: string, description: string): Setting<string> {
  return { kind: 'toggle', description, variables: [variable], parse: parseText, default: 'false' };
}

export const joinSettings = {
  enableFedJoin: toggleText('ENABLE_FED_JOIN', 'Joins the federation at start-up.'),
  paasStoreId: text('PAAS_STORE_ID', 'ID', "Letters, digits and hyphens that start the cluster's name."),
  joinToken: secret('JOIN_TOKEN', 'TOKEN', "The primary's join token. It wins over --join-token-url."),
  joinTokenUrl: secret(
    'JOIN_TOKEN_URL',
    'URL',
    'Where to GET the token before each attempt: JSON with "context" or "join_token", or plain text.',
  ),
  joinTokenUrlCaFile: text(
    'JOIN_TOKEN_URL_CA_FILE',
    'FILE',
    "The CA of that URL, as PEM, in place of Node's list.",
  ),
  joinTokenUrlInsecure: toggleText(
    'JOIN_TOKEN_URL_INSECURE',
    'Lets that URL be unverified, or plain HTTP beyond this host.',
  ),
  masterClusterAddress: text(
    'MASTER_CLUSTER_ADDRESS',
    'HOST',
    "The primary's host. Default: the template's, else the token's.",
  ),
  masterClusterAddressTemplate: text(
    'MASTER_CLUSTER_ADDRESS_TEMPLATE',
    'HOST',
    "The primary's host, with {storeId} for the store id.",
  ),
  masterClusterPort: text(
    'MASTER_CLUSTER_PORT',
    'PORT',
    "The primary's port. Default: 443 if its host is set here, else the token's.",
  ),
  jointRestServer: text(
    'JOINT_REST_SERVER',
    'HOST',
    "This cluster's controller, as the primary will call it. May hold {storeId}.",
  ),
  jointRestPort: text('JOINT_REST_PORT', 'PORT', 'The port for that call, usually 10443.'),
  maxJoinRetries: setting({
    description: 'Retries after the first attempt.',
    placeholder: 'COUNT',
    variables: ['MAX_JOIN_RETRIES'],
    parse: parseText,
    default: '10',
  }),
  joinInitialDelay: setting({
    description: 'The wait before the first retry. It doubles for each one after.',
    placeholder: 'DURATION',
    parse: parseText,
    default: `${JOIN_BACKOFF.initialMs / 1000}s`,
  }),
  joinMaxDelay: setting({
    description: 'The longest wait before a retry.',
    placeholder: 'DURATION',
    parse: parseText,
    default: `${JOIN_BACKOFF.maxMs / 1000}s`,
  }),
  rejoinInterval: text(
    'REJOIN_INTERVAL',
    'DURATION',
    'After a join has failed or the membership is lost, starts another within this time. Never after a kick or a leave. Default: never.',
  ),
  joinUsername: text(
    'JOIN_USERNAME',
    'NAME',
    "An admin for the join, so that the exporter's user can be a reader.",
  ),
  joinPassword: secret('JOIN_PASSWORD', 'PASSWORD', "That admin's password."),
  joinPreviousPassword: secret(
    'JOIN_PREVIOUS_PASSWORD',
    'PASSWORD',
    "During a rotation, that admin's password before it.",
  ),
  joinApiKey: secret('JOIN_API_KEY', 'NAME:SECRET', 'An API key for the join, in place of that admin.'),
};

export type JoinSettings = SettingsOf<typeof joinSettings>;

/** The name by which users know a setting. */
export function nameOf(key: keyof JoinSettings): string {
  return joinSettings[key].variables?.[0] ?? `--${flagOf(key, joinSettings[key])}`;
}
