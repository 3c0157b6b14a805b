import { expect, test } from '@jest/globals';
import { formatOf, negotiate } from './formats.js';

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
    `${OPENMETRICS}; escaping=allow-utf-8`,
  ],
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
  [PROTOBUF, undefined],
  ['text/html', undefined],
])('Content-Type %j is read as %s', (contentType, format) => expect(formatOf(contentType)).toBe(format));
