import {
  type Address,
  integerFrom,
  oneOf,
  parseBoolean,
  parseByteSize,
  parseDurationMs,
  parseText,
  parseTimeoutMs,
  repeated,
  type Setting,
  setting,
  type SettingsOf,
  toggle,
} from '#libs/service';
import { GROUPS } from './exporter/sources.js';
import { joinSettings } from './join/settings.js';
import { parseApiKey } from './neuvector/credentials.js';
import { parseEndpoint } from './neuvector/endpoint.js';

const controllerSettings = {
  server: setting({
    description: "The REST API of this cluster's NeuVector controller. Without it the service is idle.",
    placeholder: 'HOST:PORT',
    short: 's',
    variables: ['CTRL_API_SERVICE'],
    parse: parseEndpoint,
  }),
  username: setting({
    description: 'The NeuVector user. Metrics need a reader, and the join an admin.',
    placeholder: 'NAME',
    short: 'u',
    variables: ['CTRL_USERNAME'],
    parse: parseText,
    default: 'admin',
  }),
  password: setting({
    description: "That user's password.",
    placeholder: 'PASSWORD',
    short: 'p',
    variables: ['CTRL_PASSWORD'],
    parse: parseText,
    default: 'admin',
    secret: true,
  }),
  previousPassword: setting({
    description: 'During a rotation, the password before it. It is used while NeuVector rejects the new one.',
    placeholder: 'PASSWORD',
    variables: ['CTRL_PREVIOUS_PASSWORD'],
    parse: parseText,
    secret: true,
  }),
  ctrlApiKey: setting({
    description:
      'A NeuVector API key, used in place of the user and password. Each call with it costs the controller a slow hash.',
    placeholder: 'NAME:SECRET',
    variables: ['CTRL_API_KEY'],
    parse: parseApiKey,
    secret: true,
  }),
  ctrlCaFile: setting({
    description:
      "The CA of the controller's certificate, as PEM. Without it, the system's CAs or the certificate seen first are trusted.",
    placeholder: 'FILE',
    variables: ['CTRL_CA_FILE'],
    parse: parseText,
  }),
  ctrlCertFile: setting({
    description:
      "The controller's own certificate, as PEM. If the file exists, no other is trusted. Its name and dates do not matter.",
    placeholder: 'FILE',
    variables: ['CTRL_CERT_FILE'],
    parse: parseText,
  }),
  ctrlTlsInsecure: toggle({
    description: 'Sends the credentials to the controller without verifying its certificate.',
    variables: ['CTRL_TLS_INSECURE'],
  }),
  ctrlTlsServerName: setting({
    description: "The name in the controller's certificate. A self-made one has only: neuvector.",
    placeholder: 'NAME',
    variables: ['CTRL_TLS_SERVER_NAME'],
    parse: parseText,
  }),
  maxAnswerSize: setting({
    description:
      "The largest answer that is read from the controller, and the largest page of NeuVector's metrics. The default fits 1 GiB of memory.",
    placeholder: 'SIZE',
    parse: parseByteSize,
    default: '32MiB',
  }),
};

const secretFile = (variable: string): Setting<string | undefined> =>
  setting({
    description: `A file that takes the place of ${variable}. A change needs no restart.`,
    placeholder: 'FILE',
    variables: [`${variable}_FILE`],
    parse: parseText,
  });

const credentialFileSettings = {
  credentialsDir: setting({
    description:
      'A folder, such as a mounted Secret, whose files take the place of the credentials that they are named after, such as CTRL_PASSWORD. A change needs no restart.',
    placeholder: 'DIR',
    variables: ['CREDENTIALS_DIR'],
    parse: parseText,
  }),
  passwordFile: secretFile('CTRL_PASSWORD'),
  ctrlApiKeyFile: secretFile('CTRL_API_KEY'),
  joinPasswordFile: secretFile('JOIN_PASSWORD'),
  joinApiKeyFile: secretFile('JOIN_API_KEY'),
  joinTokenFile: secretFile('JOIN_TOKEN'),
};

const exporterSettings = {
  port: setting({
    description: 'Serves HTTP at this port on every interface, unless --http-addr is given.',
    placeholder: 'PORT',
    short: 'e',
    variables: ['EXPORTER_PORT'],
    parse: integerFrom(0, 65_535),
  }),
  exporterMetrics: repeated({
    description: `The groups of metrics to export, if not all: ${GROUPS.join(', ')}.`,
    placeholder: 'GROUP',
    variables: ['EXPORTER_METRICS'],
    parse: (text) => text.split(',').map((name) => oneOf(GROUPS)(name.trim())),
  }),
  enforcerStats: setting({
    description:
      'Whether to export CPU and memory of enforcers, at one call each. Off unless --exporter-metrics names enforcer.',
    placeholder: 'BOOL',
    variables: ['ENFORCER_STATS'],
    parse: parseBoolean,
  }),
  exporterTimeout: setting({
    description: "The longest that a collection may take. A scraper's shorter timeout wins.",
    placeholder: 'DURATION',
    parse: parseTimeoutMs,
    default: '60s',
  }),
  exporterCache: setting({
    description: 'How long a collection answers later scrapes too.',
    placeholder: 'DURATION',
    parse: parseDurationMs,
    default: '0s',
  }),
  expectedStoresFile: setting({
    description:
      'On the primary: the IDs of the stores that should be members, one on each line. A change needs no restart.',
    placeholder: 'FILE',
    variables: ['EXPECTED_STORES_FILE'],
    parse: parseText,
  }),
};

export const settings = {
  ...controllerSettings,
  ...exporterSettings,
  ...joinSettings,
  ...credentialFileSettings,
};
export type Settings = SettingsOf<typeof settings>;
/** The settings as seen by the providers that exist only when a NeuVector controller is configured. */
export type ConnectedSettings = Settings & { readonly server: Address };
