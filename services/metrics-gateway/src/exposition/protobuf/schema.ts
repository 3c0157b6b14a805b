// The field numbers of Prometheus' protobuf format, the package io.prometheus.client.
// Generated codecs would not do: a family of a million series must be read and written in steps, without an object for each.

export const FAMILY = { name: 1, help: 2, type: 3, metric: 4, unit: 5 } as const;

/** A family's `type` is an index into this list. */
export const FAMILY_TYPES = [
  'counter',
  'gauge',
  'summary',
  'unknown',
  'histogram',
  'gaugehistogram',
] as const;
export type FamilyType = (typeof FAMILY_TYPES)[number];

/** A metric has its value in the field that is named after its family's type. */
export const METRIC = {
  label: 1,
  gauge: 2,
  counter: 3,
  summary: 4,
  unknown: 5,
  timestampMs: 6,
  histogram: 7,
  gaugehistogram: 7,
} as const;

export const LABEL = { name: 1, value: 2 } as const;
/** A gauge, a counter or an untyped value. Only a counter has an exemplar. */
export const SCALAR = { value: 1, exemplar: 2 } as const;
export const SUMMARY = { count: 1, sum: 2, quantile: 3 } as const;
export const QUANTILE = { quantile: 1, value: 2 } as const;

export const HISTOGRAM = {
  count: 1,
  sum: 2,
  bucket: 3,
  floatCount: 4,
  schema: 5,
  zeroThreshold: 6,
  zeroCount: 7,
  floatZeroCount: 8,
  negative: { span: 9, delta: 10, floatCount: 11 },
  positive: { span: 12, delta: 13, floatCount: 14 },
  created: 15,
  exemplar: 16,
} as const;

export const BUCKET = { count: 1, upperBound: 2, exemplar: 3, floatCount: 4 } as const;
export const SPAN = { offset: 1, length: 2 } as const;
export const EXEMPLAR = { label: 1, value: 2, timestamp: 3 } as const;
export const TIMESTAMP = { seconds: 1, nanos: 2 } as const;
