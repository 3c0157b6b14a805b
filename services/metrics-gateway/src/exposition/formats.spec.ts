import { expect, test } from '@jest/globals';
import { acceptHeader, formatOf, negotiate } from './formats.js';

const TEXT = 'text/plain; version=0.0.4; charset=utf-8';
const OPENMETRICS = 'application/openmetrics-text; version=1.0.0; charset=utf-8';
const PROTOBUF = 'application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited';

test.each([
  [undefined, TEXT],
  ['*/*', TEXT],
  ['application/json', TEXT],
  [
    'application/openmetrics-text;version=1.0.0,application/openmetrics-text;version=0.0.1;q=0.75,text/plain;version=0.0.4;q=0.5,*/*;q=0.1',
    OPENMETRICS,
  ],
  [
    `${PROTOBUF};q=0.6,application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.5,*/*;q=0.1`,
    PROTOBUF.replaceAll(';', '; '),
  ],
  ['application/openmetrics-text;escaping=allow-utf-8', `${OPENMETRICS}; escaping=allow-utf-8`],
  [PROTOBUF.replace('delimited', 'text'), TEXT],
  ['application/openmetrics-text;q=0.2, text/plain;q=0.9', TEXT],
  ['*/*, Application/OpenMetrics-Text; Version="1.0.0"', OPENMETRICS],
  ['application/openmetrics-text;q=0', TEXT],
  ['application/openmetrics-text;version=2.0.0,text/plain;q=0.1', TEXT],
  ['text/plain;version=1.0.0;escaping=dots', 'text/plain; version=1.0.0; charset=utf-8; escaping=dots'],
  ['text/plain;escaping=rot13', TEXT],
])('Accept %j is answered with %s', (accept, contentType) => {
  expect(negotiate(accept).contentType).toBe(contentType);
});

test.each([
  [TEXT, 'text'],
  ['', 'text'],
  [OPENMETRICS, 'openmetrics'],
  [PROTOBUF, 'protobuf'],
  ['text/html', 'text'],
])('Content-Type %j is read as %s', (contentType, format) => expect(formatOf(contentType)).toBe(format));

test.each([
  ['*/*', false, 'text/plain;version=0.0.4,*/*;q=0.1'],
  [
    `text/plain;q=0.5,image/png,${PROTOBUF},application/openmetrics-text;version=0.0.1;escaping=dots;q=0.7;x=y`,
    false,
    `${PROTOBUF},application/openmetrics-text;version=0.0.1;escaping=dots;q=0.98,text/plain;version=0.0.4;q=0.96,*/*;q=0.1`,
  ],
  [
    '',
    true,
    'application/openmetrics-text;version=1.0.0,application/openmetrics-text;version=0.0.1;q=0.98,text/plain;version=0.0.4;q=0.96,*/*;q=0.1',
  ],
])(
  'for a scraper that accepts %j, with prefer_openmetrics %s, sources are asked for %s',
  (accept, prefers, asked) => {
    expect(acceptHeader(negotiate(accept), prefers)).toBe(asked);
  },
);

test('protobuf has the names that the scraper allows in text', () => {
  expect(negotiate(`${PROTOBUF},text/plain;version=1.0.0;escaping=allow-utf-8;q=0.5`).escaping).toBe(
    'allow-utf-8',
  );
  expect(negotiate(PROTOBUF).escaping).toBe('underscores');
});
