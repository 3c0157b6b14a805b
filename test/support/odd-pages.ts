// Pages that break a format's rules, or HTTP's, and that Prometheus takes all the same.
import type http from 'node:http';
import { gzipSync } from 'node:zlib';
import { OPENMETRICS_TYPE, startExporter, startRawExporter } from './exporter.js';

const lines = (...texts: string[]) => `${texts.join('\n')}\n`;
const openMetrics = (...texts: string[]) => lines(...texts, '# EOF');
const withHeaders =
  (headers: http.OutgoingHttpHeaders, body: string | Buffer): http.RequestListener =>
  (_, response) =>
    response.writeHead(200, headers).end(body);

/** `nowMs` is the base of the pages' timestamps. Names are used by several pages on purpose, so that their types clash. */
const pagesAt = (nowMs: number): Record<string, string | http.RequestListener> => ({
  'total-in-header': openMetrics('# TYPE mail_total counter', 'mail_total 7'),
  'counter-without-total': openMetrics('# TYPE hits counter', 'hits 1'),
  'repeated-family': openMetrics(
    '# TYPE a gauge',
    'a{k="1"} 1',
    '# TYPE b gauge',
    'b 1',
    '# TYPE a gauge',
    'a{k="2"} 2',
  ),
  'repeated-help': openMetrics('# HELP a One.', '# HELP a Two.', '# TYPE a gauge', '# TYPE a gauge', 'a 1'),
  'header-after-samples': openMetrics('a 1', '# TYPE a gauge'),
  'quantiles-in-histogram': openMetrics(
    ...['# TYPE call histogram', '# HELP call  ', 'call{quantile="0.9"} 0.2', 'call_bucket{le="1.0"} 1.0'],
    ...[
      'call_bucket{le="+Inf"} 1.0',
      'call_count 1.0',
      'call_sum 0.2',
      '# TYPE call_max gauge',
      'call_max 0.2',
    ],
  ),
  'negative-counter': openMetrics('# TYPE debt counter', 'debt_total -1', 'debt_total{k="1"} NaN'),
  'negative-sum': openMetrics('# TYPE gap summary', 'gap_count 1', 'gap_sum -4', 'gap{quantile="1"} -4'),
  'negative-buckets': openMetrics(
    '# TYPE heat histogram',
    'heat_bucket{le="-1.0"} 1',
    'heat_bucket{le="+Inf"} 2',
    'heat_count 2',
    'heat_sum -1',
  ),
  'count-without-sum': openMetrics('# TYPE cold histogram', 'cold_bucket{le="+Inf"} 2', 'cold_count 2'),
  'created-last': openMetrics(
    '# TYPE jobs counter',
    'jobs_total{k="1"} 1',
    'jobs_total{k="2"} 2',
    'jobs_created{k="1"} 3',
  ),
  'created-as-gauge': openMetrics(
    '# TYPE runs counter',
    'runs_total 1',
    '# TYPE runs_created gauge',
    'runs_created 2',
  ),
  'info-without-suffix': openMetrics('# TYPE build info', 'build{v="1"} 1', 'build_info{v="2"} 2'),
  'odd-states': openMetrics('# TYPE door stateset', 'door{door="open"} 2', 'door{other="x"} 1'),
  'gauge-histogram': openMetrics(
    '# TYPE queue gaugehistogram',
    'queue_bucket{le="1"} 1',
    'queue_bucket{le="+Inf"} 2',
    'queue_gcount 2',
    'queue_gsum 3',
  ),
  'long-exemplar': openMetrics('# TYPE long counter', `long_total 1 # {trace="${'x'.repeat(200)}"} 1`),
  'fine-timestamp': openMetrics(`a 1 ${Math.floor(nowMs / 1000)}.0019`),
  'no-last-line-feed': withHeaders({ 'content-type': OPENMETRICS_TYPE }, 'a 1\n# EOF'),
  'no-inf-bucket': lines('# TYPE size histogram', 'size_bucket{le="1"} 1', 'size_sum 1', 'size_count 2'),
  'unsorted-buckets': lines(
    '# TYPE wait histogram',
    'wait_count 3',
    'wait_bucket{le="+Inf"} 3',
    'wait_bucket{le="10"} 2',
    'wait_bucket{le="2.50"} 1',
    'wait_sum 9',
  ),
  'shrinking-buckets': lines(
    '# TYPE race histogram',
    'race_bucket{le="1"} 5',
    'race_bucket{le="+Inf"} 4',
    'race_sum 1',
    'race_count 6',
  ),
  'fractional-buckets': lines(
    '# TYPE part histogram',
    'part_bucket{le="1.0"} 0.5',
    'part_bucket{le="+Inf"} 1.5',
    'part_sum 1',
    'part_count 1.5',
  ),
  'word-as-bound': lines('# TYPE kind histogram', 'kind_bucket{le="few"} 1', 'kind_bucket{le="inf"} 2'),
  'only-quantiles': lines('# TYPE lag summary', 'lag{quantile="0.5"} 1', 'lag{quantile="99"} 2'),
  'two-types': lines('# TYPE a counter', 'a{k="1"} 1', '# TYPE a gauge', 'a{k="2"} 2'),
  blanks: '\n \t\na { k = "v" , } \t 1  \n#comment\n',
  'own-identity': lines('a{job="own",instance="own",empty=""} 1'),
  escapes: lines(String.raw`a{path="c:\temp \"é\"\n",tab="${'\t\r'}"} 1`),
  'raw-line-feed': 'a{message="one\ntwo"} 1\n',
  numbers: lines(
    'a{k="1"} .5',
    'a{k="2"} +1.',
    'a{k="3"} infinity',
    'a{k="4"} nan',
    'a{k="5"} 1E-400',
    'a{k="6"} -0',
    'b-1',
  ),
  'no-commas': lines('a{k="1" l="2"} 1'),
  'repeated-sample': lines('a 1', 'a 1'),
  'several-times': lines(`a 1 ${nowMs - 2000}`, `a{k="1"} 5 ${nowMs}`, `a 2 ${nowMs - 1000}`),
  'nul-at-end': 'a 1\n\0',
  'latin-1-comment': withHeaders({}, Buffer.from('# caf\xe9\na 1\n', 'latin1')),
  html: withHeaders({ 'content-type': 'text/html; charset=utf-8' }, 'a 1\n'),
  'broken-content-type': withHeaders({ 'content-type': 'text/plain; version' }, 'a 1\n'),
  'octet-stream': withHeaders({ 'content-type': 'application/octet-stream' }, 'a 1\n'),
  'charset-as-encoding': withHeaders({ 'content-encoding': 'UTF-8' }, 'a 1\n'),
  'gzip-in-two-members': withHeaders(
    { 'content-encoding': 'gzip' },
    Buffer.concat([gzipSync('a 1\n'), gzipSync('b 2\n')]),
  ),
  redirect: ({ url }, response) =>
    url === '/metrics'
      ? response.writeHead(307, { location: '/metrics/' }).end()
      : response.end('llm:running 1.0\n'),
});

const RAW_ANSWERS = {
  'bare-line-feeds': 'HTTP/1.1 200 OK\nContent-Type: text/plain\n\na 1\n',
  'unframed-without-line-feed': 'HTTP/1.0 200 OK\r\n\r\na 12',
  'no-reason-phrase': 'HTTP/1.1 200\r\nContent-Length: 4\r\n\r\na 1\n',
  'longer-than-announced': 'HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\na 1\n\r\nmore\n',
  'two-framings':
    'HTTP/1.1 200 OK\r\nContent-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n4\r\na 1\n\r\n0\r\n\r\n',
};

export const ODD_PAGES = [...Object.keys(pagesAt(0)), ...Object.keys(RAW_ANSWERS)];

/** Serves each page on a port of its own, and gives the addresses by name. */
export async function startOddPages() {
  const addresses: Record<string, string> = {};
  for (const [name, page] of Object.entries(pagesAt(Date.now())))
    addresses[name] = (await startExporter(page)).address;
  for (const [name, answer] of Object.entries(RAW_ANSWERS))
    addresses[name] = (await startRawExporter(answer)).address;
  return addresses;
}
