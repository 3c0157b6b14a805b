import { messageOf, quote } from '#libs/service';
import { compareText, decodeText, isText, NOT_TEXT } from '#libs/text';
import { parseStoreId } from './store-id.js';

const MAX_LIST_BYTES = 1024 * 1024;

/** Parses one store ID on each line, with `#` comments. Returns each ID once, whatever its case, in sorted order. */
export function parseStoreList(bytes: Uint8Array): string[] {
  if (bytes.length > MAX_LIST_BYTES) throw new Error(`it is longer than ${MAX_LIST_BYTES} bytes`);
  const text = decodeText(bytes);
  if (!isText(text)) throw new Error(`it ${NOT_TEXT}`);
  const ids = new Map<string, string>();
  for (const [position, line] of text.split(/\r\n?|\n/).entries()) {
    const id = line.replace(/#.*/, '').trim();
    try {
      if (id !== '' && !ids.has(id.toLowerCase())) ids.set(id.toLowerCase(), parseStoreId(id));
    } catch (error) {
      throw new Error(`line ${position + 1} is ${quote(id)}: ${messageOf(error)}`, { cause: error });
    }
  }
  // A failed export leaves an empty file, which would otherwise end every store's alert.
  if (ids.size === 0) throw new Error('it names no store');
  return [...ids.values()].sort(compareText);
}
