// The names of the fields of BCS's listenerAttribute. They are apart from the PortPool's schema, so that the API can
// check them without loading that schema.
import { type FieldPath, isJsonObject, type JsonObject } from '#libs/json';

/** Each field, and whether a load balancer driver uses it. */
export const ATTRIBUTE_FIELDS = {
  sessionTime: true,
  sessionType: true,
  lbPolicy: true,
  healthCheck: true,
  awsAttributes: true,
  maxRate: false,
  backendInsecure: false,
  keepAliveEnable: false,
  priority: false,
  sniSwitch: false,
  uptimeCheck: false,
};

export const HEALTH_CHECK_FIELDS = {
  enabled: true,
  timeout: true,
  intervalTime: true,
  healthNum: true,
  unHealthNum: true,
  healthCheckPort: true,
  healthCheckProtocol: true,
  httpCheckPath: true,
  httpCodeValues: true,
  httpCheckMethod: false,
  httpCode: false,
};

const AWS_ATTRIBUTE_FIELDS = { key: true, value: true };

interface Field {
  readonly path: FieldPath;
  readonly value: unknown;
  /** Undefined if there is no such field. */
  readonly isUsed: boolean | undefined;
  /** The used fields of the same section. */
  readonly siblings: readonly string[];
}

function fieldsOf(section: unknown, path: FieldPath, fields: Record<string, boolean>): Field[] {
  const siblings = Object.keys(fields).filter((name) => fields[name]);
  return Object.entries(isJsonObject(section) ? section : {}).map(([name, value]) => ({
    path: [...path, name],
    value,
    isUsed: Object.hasOwn(fields, name) ? fields[name] : undefined,
    siblings,
  }));
}

function fieldsIn(attribute: JsonObject): Field[] {
  const entries: unknown[] = Array.isArray(attribute.awsAttributes) ? attribute.awsAttributes : [];
  return [
    ...fieldsOf(attribute, [], ATTRIBUTE_FIELDS),
    ...fieldsOf(attribute.healthCheck, ['healthCheck'], HEALTH_CHECK_FIELDS),
    ...entries.flatMap((entry, index) => fieldsOf(entry, ['awsAttributes', index], AWS_ATTRIBUTE_FIELDS)),
  ];
}

export function findUnknownField(attribute: JsonObject): Field | undefined {
  return fieldsIn(attribute).find(({ isUsed }) => isUsed === undefined);
}

/** The fields that are set, and that BCS has but no driver uses. As in BCS, 0 and false mean that a field is not set. */
export function unsupportedFieldsIn(attribute: JsonObject): FieldPath[] {
  return fieldsIn(attribute)
    .filter(({ isUsed, value }) => isUsed === false && Boolean(value))
    .map(({ path }) => path);
}
