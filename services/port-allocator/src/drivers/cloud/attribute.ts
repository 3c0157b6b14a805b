import { isJsonObject } from '#libs/json';
import { integerFrom, messageOf, type Parser } from '#libs/service';
import type { ListenerAttribute } from '../driver.js';

/** Reads the fields of a `listenerAttribute`. Each method throws an Error that names the field at fault. */
export class AttributeReader {
  private readonly fields: ListenerAttribute;

  constructor(
    value: unknown,
    private readonly path = '',
  ) {
    if (!isJsonObject(value)) throw new Error(`${path}: expected a map of fields`);
    this.fields = value;
  }

  /** Returns undefined if the field is absent or empty. */
  read<T>(name: string, parse: Parser<T>): T | undefined {
    const value = this.fields[name] ?? '';
    const text = typeof value === 'string' ? value.trim() : JSON.stringify(value);
    try {
      return text === '' ? undefined : parse(text);
    } catch (error) {
      throw this.invalidField(name, messageOf(error));
    }
  }

  /** As in BCS, 0 means that the field is not set. */
  integer(name: string, min: number, max: number): number | undefined {
    return this.read(name, (text) => (text === '0' ? undefined : integerFrom(min, max)(text)));
  }

  section(name: string): AttributeReader | undefined {
    const value = this.fields[name] ?? undefined;
    return value === undefined ? undefined : new AttributeReader(value, this.pathTo(name));
  }

  list(name: string): AttributeReader[] {
    const value = this.fields[name] ?? [];
    if (!Array.isArray(value)) throw this.invalidField(name, 'expected a list');
    return value.map((item, index) => new AttributeReader(item, `${this.pathTo(name)}[${index}]`));
  }

  invalidField(name: string, text: string): Error {
    return new Error(`${this.pathTo(name)}: ${text}`);
  }

  private pathTo(name: string): string {
    return this.path === '' ? name : `${this.path}.${name}`;
  }
}

/** Whether `actual` has every setting in `wanted`. A wanted setting that is undefined matches any value. */
export function hasSettings(actual: unknown, wanted: unknown): boolean {
  if (typeof wanted !== 'object' || wanted === null) return wanted === undefined || wanted === actual;
  const fields = (actual ?? {}) as Readonly<Record<string, unknown>>;
  return Object.entries(wanted).every(([name, value]) => hasSettings(fields[name], value));
}

/** Replaces each setting that is absent or undefined with its default. */
export function withDefaults<T extends object>(settings: T, defaults: T): T {
  return {
    ...defaults,
    ...Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)),
  };
}
