import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { malformed, type ScrapeFailure } from '../failure.js';

/** A varint is a bigint, a double is a number, and anything with a length is a Buffer. */
type Value = bigint | number | Buffer | undefined;

export interface Field {
  readonly number: number;
  readonly value: Value;
}

export function notProtobuf(): ScrapeFailure {
  return malformed("the page is not in Prometheus' protobuf format, which its content type names");
}

/** Reads items until the bytes end. */
function* itemsOf<T>(bytes: Buffer, read: (reader: BinaryReader) => T): Generator<T, void> {
  const reader = new BinaryReader(bytes);
  while (reader.pos < reader.len) {
    let item: T;
    try {
      item = read(reader);
    } catch {
      throw notProtobuf();
    }
    yield item;
  }
}

function readValue(reader: BinaryReader, wireType: WireType): Value {
  if (wireType === WireType.Varint) return BigInt(reader.uint64());
  if (wireType === WireType.Bit64) return reader.double();
  if (wireType === WireType.LengthDelimited) return reader.bytes() as Buffer;
  if (wireType !== WireType.Bit32) throw notProtobuf();
  reader.skip(wireType);
  return undefined;
}

export function fieldsOf(bytes: Buffer): Generator<Field, void> {
  return itemsOf(bytes, (reader) => {
    const [number, wireType] = reader.tag();
    return { number, value: readValue(reader, wireType) };
  });
}

export function asBytes(value: Value): Buffer {
  if (typeof value !== 'object') throw notProtobuf();
  return value;
}

function asVarint(value: Value): bigint {
  if (typeof value !== 'bigint') throw notProtobuf();
  return value;
}

function asDouble(value: Value): number {
  if (typeof value !== 'number') throw notProtobuf();
  return value;
}

const fromZigzag = (value: bigint): number => Number((value >> 1n) ^ -(value & 1n));

const EMPTY = Buffer.alloc(0);

/** A small message, read without its schema. An absent field is zero or empty, and a field of another type throws. */
export class Message {
  constructor(private readonly fields: readonly Field[]) {}

  static of(bytes: Buffer): Message {
    return new Message([...fieldsOf(bytes)]);
  }

  has(number: number): boolean {
    return this.fields.some((field) => field.number === number);
  }

  bytes(number: number): Buffer {
    return this.last(number, asBytes, EMPTY);
  }

  string(number: number): string {
    return this.bytes(number).toString();
  }

  double(number: number): number {
    return this.last(number, asDouble, 0);
  }

  unsigned(number: number): number {
    return Number(this.last(number, asVarint, 0n));
  }

  signed(number: number): number {
    return Number(BigInt.asIntN(64, this.last(number, asVarint, 0n)));
  }

  zigzag(number: number): number {
    return fromZigzag(this.last(number, asVarint, 0n));
  }

  message(number: number): Message {
    return Message.of(this.bytes(number));
  }

  messages(number: number): Message[] {
    return this.all(number).map((value) => Message.of(asBytes(value)));
  }

  /** Repeated numbers come one to a field, or packed into one field. */
  zigzags(number: number): number[] {
    const unpack = (bytes: Buffer): bigint[] => [...itemsOf(bytes, (reader) => BigInt(reader.uint64()))];
    const values = this.all(number).flatMap((value) =>
      typeof value === 'object' ? unpack(value) : asVarint(value),
    );
    return values.map(fromZigzag);
  }

  doubles(number: number): number[] {
    const unpack = (bytes: Buffer): number[] => [...itemsOf(bytes, (reader) => reader.double())];
    return this.all(number).flatMap((value) => (typeof value === 'object' ? unpack(value) : asDouble(value)));
  }

  private all(number: number): Value[] {
    return this.fields.filter((field) => field.number === number).map(({ value }) => value);
  }

  private last<T>(number: number, as: (value: Value) => T, absent: T): T {
    let found = absent;
    for (const field of this.fields) if (field.number === number) found = as(field.value);
    return found;
  }
}
