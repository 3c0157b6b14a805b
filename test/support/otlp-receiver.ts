// A collector's OTLP/HTTP endpoint. The field numbers are those of OpenTelemetry's trace.proto and common.proto.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { buffer } from 'node:stream/consumers';
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { onCleanUp } from './cleanup.js';
import { waitFor } from './wait.js';

/** A protobuf message's values, as a list for each field number. */
function fieldsOf(bytes = Buffer.alloc(0)) {
  const reader = new BinaryReader(bytes);
  const fields = Array.from({ length: 20 }, () => []);
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (type === WireType.LengthDelimited) fields[number].push(Buffer.from(reader.bytes()));
    else if (type === WireType.Varint) fields[number].push(Number(reader.int64()));
    else reader.skip(type);
  }
  return fields;
}

const hex = ([bytes]: Buffer[]) => bytes?.toString('hex');

function attributesOf(pairs: Buffer[]) {
  return Object.fromEntries(
    pairs.map(fieldsOf).map(([, [key], [value]]) => {
      const [, [text], , [integer]] = fieldsOf(value);
      return [String(key), text?.toString() ?? integer];
    }),
  );
}

function spansIn(body: Buffer) {
  return fieldsOf(body)[1]
    .map(fieldsOf)
    .flatMap(([, [resource], scopes]) =>
      scopes
        .flatMap((scope) => fieldsOf(scope)[2])
        .map(fieldsOf)
        .map((span) => ({
          service: attributesOf(fieldsOf(resource)[1])['service.name'],
          traceId: hex(span[1]),
          id: hex(span[2]),
          parentId: hex(span[4]),
          name: String(span[5][0]),
          attributes: attributesOf(span[9]),
          links: span[13].map((link) => hex(fieldsOf(link)[2])),
          failed: fieldsOf(span[15][0])[3][0] === 2,
        })),
    );
}

export async function startOtlpReceiver({ answers = true } = {}) {
  const requests: { path: string; headers: http.IncomingHttpHeaders; body: Buffer }[] = [];
  const server = http.createServer(async (request, response) => {
    requests.push({ path: request.url, headers: request.headers, body: await buffer(request) });
    if (answers) response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanUp(() => server.close().closeAllConnections());
  const spans = () => requests.flatMap(({ body }) => spansIn(body));
  return {
    requests,
    spans,
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${server.address().port}`,
      OTEL_BSP_SCHEDULE_DELAY: '20',
    },
    /** Waits for a span with this name under the given one. */
    childOf: (parent: { id: string }, name: string) =>
      waitFor(
        () => spans().find((span) => span.parentId === parent.id && span.name === name),
        `the span "${name}"`,
        20_000,
      ),
  };
}

/** A caller's span. */
export function aCaller({ sampled = true } = {}) {
  const [traceId, id] = [randomBytes(16).toString('hex'), randomBytes(8).toString('hex')];
  return { traceId, id, traceparent: `00-${traceId}-${id}-${sampled ? '01' : '00'}` };
}
