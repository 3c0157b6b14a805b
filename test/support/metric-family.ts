import path from 'node:path';
import { BinaryReader, BinaryWriter } from '@bufbuild/protobuf/wire';
import { loadSync, type MessageTypeDefinition } from '@grpc/proto-loader';

export const PROTOBUF_TYPE =
  'application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited';

const codec = loadSync(path.join(import.meta.dirname, 'metric-family.proto'), {
  longs: Number,
  enums: String,
}).MetricFamily as MessageTypeDefinition<object, Record<string, unknown>>;

export const labelPairs = (labels: Record<string, string>) =>
  Object.entries(labels).map(([name, value]) => ({ name, value }));

/** A page in Prometheus' protobuf format. */
export function encodeFamilies(families: object[]) {
  const writer = new BinaryWriter();
  for (const family of families) writer.bytes(codec.serialize(family));
  return Buffer.from(writer.finish());
}

export function decodeFamilies(page: Buffer) {
  const families = [];
  for (const reader = new BinaryReader(page); reader.pos < reader.len;)
    families.push(codec.deserialize(Buffer.from(reader.bytes())));
  return families;
}

/** Has buckets on both sides of zero, and classic buckets as well, as Go's client gives them. */
export const NATIVE_HISTOGRAM = {
  count: 12,
  sum: 18.4,
  schema: 1,
  zeroThreshold: 0.001,
  zeroCount: 2,
  negativeSpan: [{ offset: -1, length: 1 }],
  negativeDelta: [3],
  positiveSpan: [
    { offset: 0, length: 2 },
    { offset: 3, length: 1 },
  ],
  positiveDelta: [1, 3, -2],
  bucket: [
    {
      upperBound: 1,
      count: 6,
      exemplar: {
        label: labelPairs({ trace: 'native' }),
        value: 0.5,
        timestamp: { seconds: 1.7e9, nanos: 25e7 },
      },
    },
    { upperBound: 1e6, count: 12 },
  ],
};
