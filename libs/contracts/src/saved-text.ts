// Clients read tokens and certificates too, so this is here and not in a library that they must not load.

/** Text begins with a byte order mark or an ASCII character, and either gives UTF-16 away. */
export function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}

/** A file's text, without its byte order mark. Windows PowerShell redirects output as UTF-16. */
export function savedText(bytes: Uint8Array): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}
