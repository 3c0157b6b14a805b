import { WireType } from '@bufbuild/protobuf/wire';

const LONGEST_VARINT = 10;
/** Up to this length a loop is quicker than `Buffer.copy`, which makes a view first. */
const SHORT_COPY_BYTES = 64;

/** A growing buffer for a page. It takes plain bytes, and protobuf fields. */
export class OutputBuffer {
  length = 0;

  private bytes: Buffer;
  /** Where the content of each unfinished message starts. One byte before it is set aside for its length. */
  private readonly starts: number[] = [];

  constructor(size: number) {
    this.bytes = Buffer.allocUnsafe(size);
  }

  /** Empties the buffer. What is returned is overwritten by the next write. */
  take(): Buffer {
    const taken = this.bytes.subarray(0, this.length);
    this.length = 0;
    return taken;
  }

  add(source: Buffer, start = 0, end = source.length): void {
    this.reserve(end - start);
    const { bytes, length } = this;
    if (end - start > SHORT_COPY_BYTES) source.copy(bytes, length, start, end);
    else for (let at = start; at < end; at++) bytes[length + at - start] = source[at] ?? 0;
    this.length += end - start;
  }

  bytesField(field: number, source: Buffer, start = 0, end = source.length): void {
    this.tag(field, WireType.LengthDelimited);
    this.varint(end - start);
    this.add(source, start, end);
  }

  stringField(field: number, text: string): void {
    this.bytesField(field, Buffer.from(text));
  }

  doubleField(field: number, value: number): void {
    this.tag(field, WireType.Bit64);
    this.reserve(8);
    this.length = this.bytes.writeDoubleLE(value, this.length);
  }

  integerField(field: number, value: number): void {
    this.tag(field, WireType.Varint);
    if (value >= 0) return this.varint(value);
    this.reserve(LONGEST_VARINT);
    let rest = BigInt.asUintN(64, BigInt(value));
    for (; rest > 0x7fn; rest >>= 7n) this.bytes[this.length++] = Number(rest & 0x7fn) | 0x80;
    this.bytes[this.length++] = Number(rest);
  }

  /** Starts a message in this field of the open message, or at the top of the page if no field is given. */
  open(field?: number): void {
    if (field !== undefined) this.tag(field, WireType.LengthDelimited);
    this.reserve(1);
    this.starts.push(++this.length);
  }

  /** Ends the message that was opened last, and moves it along if its length needs more than one byte. */
  close(): void {
    const start = this.starts.pop() ?? 0;
    const size = this.length - start;
    let shift = 0;
    for (let rest = size; rest > 0x7f; rest = Math.floor(rest / 128)) shift++;
    this.reserve(LONGEST_VARINT);
    if (shift > 0) this.bytes.copyWithin(start + shift, start, this.length);
    this.length = start - 1;
    this.varint(size);
    this.length += size;
  }

  private tag(field: number, wireType: WireType): void {
    this.varint(field * 8 + wireType);
  }

  private varint(value: number): void {
    this.reserve(LONGEST_VARINT);
    let rest = value;
    for (; rest > 0x7f; rest = Math.floor(rest / 128)) this.bytes[this.length++] = (rest % 128) | 0x80;
    this.bytes[this.length++] = rest;
  }

  private reserve(more: number): void {
    const needed = this.length + more;
    if (needed <= this.bytes.length) return;
    const grown = Buffer.allocUnsafe(2 * needed);
    this.bytes.copy(grown, 0, 0, this.length);
    this.bytes = grown;
  }
}
