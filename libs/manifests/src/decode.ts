import { isUtf8 } from 'node:buffer';
import { encodingOf } from '#libs/contracts/saved-text';
import { ManifestError } from './problems.js';

function notText(file: string, text: string, offset: number): ManifestError {
  const line = text.slice(0, offset).split('\n').length;
  return new ManifestError([{ file, line, text: 'is not UTF-8 or UTF-16 text. Save the file as UTF-8.' }]);
}

function decodeBytes(bytes: Uint8Array, file: string): string {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes);
  if (encoding === 'utf-8' && !isUtf8(bytes)) throw notText(file, text, text.indexOf('\uFFFD'));
  return text;
}

/** Gives text with `\n` line ends and no byte order marks, of which files that were joined hold several. */
export function decodeText(input: string | Uint8Array, file: string): string {
  const raw = typeof input === 'string' ? input : decodeBytes(input, file);
  const text = raw.replace(/\r\r?\n|\r/g, '\n').replace(/^\uFEFF+/gm, '');
  if (text.includes('\0')) throw notText(file, text, text.indexOf('\0'));
  return text;
}
