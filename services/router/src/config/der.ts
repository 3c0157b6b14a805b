// The little of DER that the router needs. An ASN.1 library would make objects of every entry of a revocation list,
// of which the router reads only the heading.

export const [INTEGER, BIT_STRING, OID, UTF8_STRING, UTC_TIME, GENERALIZED_TIME, SEQUENCE, SET] = [
  0x02, 0x03, 0x06, 0x0c, 0x17, 0x18, 0x30, 0x31,
];

/** No structure that is read here has more parts. */
const MOST_ELEMENTS = 1000;

export interface DerElement {
  readonly tag: number;
  readonly content: Buffer;
  /** The content with its tag and its length. */
  readonly whole: Buffer;
}

export function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const { length } = body;
  const size =
    length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

/** Splits bytes into the elements that follow one another in them. Throws if the bytes are not DER. */
export function elementsIn(bytes: Buffer): DerElement[] {
  const elements: DerElement[] = [];
  for (let at = 0; at < bytes.length;) {
    const first = bytes.readUInt8(at + 1);
    const extra = first < 0x80 ? 0 : first - 0x80;
    const start = at + 2 + extra;
    const end = start + (first < 0x80 ? first : bytes.readUIntBE(at + 2, extra));
    if (end > bytes.length || elements.length === MOST_ELEMENTS)
      throw new RangeError('The bytes are not DER.');
    elements.push({
      tag: bytes.readUInt8(at),
      content: bytes.subarray(start, end),
      whole: bytes.subarray(at, end),
    });
    at = end;
  }
  return elements;
}

export function partsOf(element: DerElement | undefined): DerElement[] {
  return element ? elementsIn(element.content) : [];
}

/** Gives NaN for an element that is no time. */
export function timeMsOf({ tag, content }: DerElement): number {
  if (tag !== UTC_TIME && tag !== GENERALIZED_TIME) return NaN;
  const text = content.toString('latin1');
  const century = tag === GENERALIZED_TIME ? '' : text < '50' ? '20' : '19';
  return Date.parse(
    (century + text).replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)Z$/, '$1-$2-$3T$4:$5:$6Z'),
  );
}
