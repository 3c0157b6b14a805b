// What the router does to every HTTP request, and what it logs of one. A template sees these in `settings`.
import { integerFrom, oneOf, repeated, setting, toggle } from '#libs/service';
import { HEADER_NAME, type HeaderAction, parseConfigText, settingKind } from './values.js';

const LOCAL_FACILITIES = [0, 1, 2, 3, 4, 5, 6, 7].map((number) => `local${number}`);
const OTHER_FACILITIES =
  'kern user mail daemon auth syslog lpr news uucp cron auth2 ftp ntp audit alert cron2';

function parseHeaderName(text: string): string {
  if (HEADER_NAME.test(text)) return text;
  throw new Error('expected the name of an HTTP header');
}

function parseHeaderAction(text: string): HeaderAction {
  const parts = text.split(':').map((part) => decodeURIComponent(part.replaceAll('+', ' ')));
  const [name = '', value = ''] = parts;
  const action = `${parts.length} ${parts.at(-1)?.toLowerCase() ?? ''}`;
  if (action === '2 delete') return { name: parseHeaderName(name), value: undefined };
  if (action === '3 set' && /^\P{Cc}+$/u.test(value)) return { name: parseHeaderName(name), value };
  throw new Error('expected NAME:VALUE:Set or NAME:Delete, with a percent-encoded value of one line');
}

function parseCapture(text: string): { name: string; length: number } {
  const [, name = '', length = ''] = /^(.*):(\d+)$/.exec(text) ?? [];
  if (!HEADER_NAME.test(name.replace(/=$/, ''))) throw new Error('expected NAME:LENGTH, such as Referer:100');
  return { name, length: integerFrom(1, 65_535)(length) };
}

const headerActions = (side: string) =>
  repeated({
    description: `Changes a header of every ${side}: NAME:VALUE:Set, with VALUE percent-encoded, or NAME:Delete.`,
    placeholder: 'ACTION',
    variables: [`ROUTER_HTTP_${side.toUpperCase()}_HEADERS`],
    separator: /,/,
    parse: parseHeaderAction,
  });

const captures = (side: string) =>
  repeated({
    description: `Logs the first LENGTH bytes of a ${side} header.`,
    placeholder: 'NAME:LENGTH',
    variables: [`ROUTER_CAPTURE_HTTP_${side.toUpperCase()}_HEADERS`],
    parse: parseCapture,
  });

const formatSetting = settingKind('FORMAT', parseConfigText);

export const httpSettings = {
  requestHeaders: headerActions('request'),
  responseHeaders: headerActions('response'),
  headerCase: repeated({
    description: 'A header name in the letter case in which HTTP/1 clients need it.',
    placeholder: 'NAME',
    variables: ['ROUTER_H1_CASE_ADJUST'],
    parse: parseHeaderName,
  }),
  uniqueIdHeader: setting({
    description: 'The header in which pods get an ID for each request.',
    placeholder: 'NAME',
    variables: ['ROUTER_UNIQUE_ID_HEADER_NAME'],
    parse: parseHeaderName,
  }),
  uniqueIdFormat: formatSetting(
    "That ID, in HAProxy's log format. Default: a UUID.",
    'ROUTER_UNIQUE_ID_FORMAT',
  ),
  compression: toggle({
    description: 'Compresses responses with gzip.',
    variables: ['ROUTER_ENABLE_COMPRESSION'],
  }),
  compressionTypes: setting({
    description: 'The content types that are compressed, separated by spaces.',
    placeholder: 'TYPES',
    variables: ['ROUTER_COMPRESSION_MIME'],
    parse: (text) => (text.match(/"[^"]+"|(?:\\ |[^\s,])+/g) ?? []).map(parseConfigText),
    default: 'text/html text/plain text/css',
  }),
  abortOnClose: toggle({
    description: 'Drops a waiting request whose client has closed its connection.',
    variables: ['ROUTER_ABORT_ON_CLOSE'],
  }),
  bufferSize: setting({
    description: "HAProxy's buffer in bytes. A request's headers must fit in it.",
    placeholder: 'N',
    variables: ['ROUTER_BUF_SIZE'],
    parse: integerFrom(16_384, 2 ** 30),
    default: '32768',
  }),
  maxRewriteSize: setting({
    description: 'The bytes of that buffer that are kept for the headers that the router adds.',
    placeholder: 'N',
    variables: ['ROUTER_MAX_REWRITE_SIZE'],
    parse: integerFrom(1024, 2 ** 29),
    default: '8192',
  }),
  syslogFormat: formatSetting(
    "The line for each HTTP request, in HAProxy's log format.",
    'ROUTER_SYSLOG_FORMAT',
  ),
  syslogFacility: setting({
    description: "The syslog facility of HAProxy's log.",
    placeholder: 'NAME',
    variables: ['ROUTER_LOG_FACILITY'],
    parse: oneOf([...LOCAL_FACILITIES, ...OTHER_FACILITIES.split(' ')]),
    default: 'local1',
  }),
  syslogMaxLength: setting({
    description: 'The bytes after which a line of that log is cut.',
    placeholder: 'N',
    variables: ['ROUTER_LOG_MAX_LENGTH'],
    parse: integerFrom(80, 65_535),
    default: '1024',
  }),
  captureRequestHeaders: captures('request'),
  captureResponseHeaders: captures('response'),
  captureCookie: setting({
    description: 'Logs the first cookie whose name begins with NAME. Write NAME= for that name alone.',
    placeholder: 'NAME:LENGTH',
    variables: ['ROUTER_CAPTURE_HTTP_COOKIE'],
    parse: parseCapture,
  }),
  dontLogNull: toggle({
    description: 'Does not log connections that send nothing.',
    variables: ['ROUTER_DONT_LOG_NULL'],
  }),
  ignoreProbes: toggle({
    description: 'Neither answers, logs nor counts HTTP connections that send nothing.',
    variables: ['ROUTER_HTTP_IGNORE_PROBES'],
  }),
};
