// A cluster's CRD may have no schema at all, so every field of a Route's spec is checked here.
import { z } from 'zod';
import { lenient } from '#libs/manifests';
import { HEADER_NAME, type HeaderAction } from '../settings/values.js';

const MOST_HEADER_ACTIONS = 20;
const LONGEST_PATH_BYTES = 4096;
const RESERVED_HEADERS = /^(strict-transport-security|proxy|cookie|set-cookie)$/i;

/** The text that is safe as part of the name of an HAProxy backend or server. */
export const NAME_PART = /^[\w.-]{1,253}$/;

const optional = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> =>
  z.preprocess((value) => (value === '' ? undefined : value), schema.optional());

const target = z.object({
  kind: optional(lenient.word(['Service'])),
  name: lenient.text.regex(NAME_PART, 'must be the name of a Service.'),
  weight: lenient.integer(0, 256).optional(),
});

/** A value may use only these HAProxy sample fetches. Other fetches would let a tenant read the router's files and variables. */
function headerValue(side: 'req' | 'res'): z.ZodString {
  const sample = String.raw`(?:\{[-+]?[QXE](?:,[-+]?[QXE])*\})?\[(?:${side}\.hdr\([0-9A-Za-z\-]+\)|ssl_c_der)(?:,(?:lower|base64))*\]`;
  return z
    .string()
    .max(16_384, { abort: true })
    .regex(
      new RegExp(String.raw`^(?:%(?:%|${sample})|[^%\p{Cc}])+$`, 'u'),
      `must be one line of text, in which "%" begins only %%, %[${side}.hdr(NAME)] or %[ssl_c_der].`,
    );
}

function headerActions(side: 'req' | 'res'): z.ZodType<HeaderAction[] | undefined> {
  const name = lenient.text
    .regex(HEADER_NAME, 'must be the name of an HTTP header.')
    .refine((text) => !RESERVED_HEADERS.test(text), 'is a header that a Route may not change.');
  const action = z
    .object({ type: lenient.word(['Set', 'Delete']), set: z.object({ value: headerValue(side) }).optional() })
    .refine(
      ({ type, set }) => (type === 'Set') === (set !== undefined),
      'needs "set" with the type Set, and not with Delete.',
    );
  const entry = z
    .object({ name, action })
    .transform((given) => ({ name: given.name, value: given.action.set?.value }));
  return z.array(entry).max(MOST_HEADER_ACTIONS).optional();
}

const tls = z.object({
  termination: lenient.word(['edge', 'reencrypt', 'passthrough']),
  insecureEdgeTerminationPolicy: optional(lenient.word(['None', 'Allow', 'Redirect'])),
  certificate: optional(z.string()),
  key: optional(z.string()),
  caCertificate: optional(z.string()),
  destinationCACertificate: optional(z.string()),
  externalCertificate: z.object({ name: optional(lenient.dnsSubdomain) }).optional(),
});

export const ROUTE_SPEC = z.object({
  host: optional(lenient.text),
  subdomain: optional(lenient.text),
  path: optional(
    lenient.text
      .regex(
        /^\/[^\s\p{Cc}?#]*$/u,
        'must begin with "/", and have no space, "?" or "#". Percent-encode those.',
      )
      .refine(
        (text) => Buffer.byteLength(text) <= LONGEST_PATH_BYTES,
        `must be at most ${LONGEST_PATH_BYTES} bytes long.`,
      ),
  ),
  to: target,
  alternateBackends: z.array(target).max(3).optional(),
  port: z.object({ targetPort: z.union([z.int().min(1).max(65_535), lenient.text.min(1)]) }).optional(),
  tls: tls.optional(),
  wildcardPolicy: optional(lenient.word(['None', 'Subdomain'])),
  httpHeaders: z
    .object({
      actions: z.object({ request: headerActions('req'), response: headerActions('res') }).optional(),
    })
    .optional(),
});

export type RouteSpec = z.infer<typeof ROUTE_SPEC>;
export type TlsSpec = z.infer<typeof tls>;
