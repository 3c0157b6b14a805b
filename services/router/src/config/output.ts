import { quote } from '#libs/service';
import { AGENT_CONFIG, COOKIE_MAP, MAIN_CONFIG, PORT_MAP } from './layout.js';

/** The text of each file, by name. */
export type Files = ReadonlyMap<string, string>;

// Surrounds a file's name in the printed text. No escaped value can contain it, so only the template can begin a file.
const FILE_MARK = '\0';
/** HAProxy reads what follows byte 16,383 of a line as another entry. A key and a value of this size fit in one line. */
const LONGEST_LIST_WORD_BYTES = 8000;

/** Quotes text as one word of a configuration. Between single quotes HAProxy expands nothing. */
function configWord(text: string): string {
  if (/^[\w.,:/@=+*!-]+$/.test(text)) return text;
  if (/\p{Cc}/u.test(text)) throw new Error(`${quote(text)} has a line break or another control character.`);
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Maps and lists have no quoting, so text that would break a line of such a file is refused. */
function listWord(text: string): string {
  if (Buffer.byteLength(text) > LONGEST_LIST_WORD_BYTES)
    throw new Error(
      `${quote(text)} cannot stand in a map or a list: it is over ${LONGEST_LIST_WORD_BYTES} bytes long.`,
    );
  if (/^[^\s\p{Cc}#[][^\s\p{Cc}]*$/u.test(text)) return text;
  throw new Error(
    `${quote(text)} cannot stand in a map or a list: it is empty, has a space, or begins with "#" or "[".`,
  );
}

/** Drops blank lines, and spaces at the end of a line. */
function tidy(text: string): string {
  // The look-behind keeps a long run of spaces from being searched again from each of its spaces.
  const lines = text
    .trimEnd()
    .replace(/(?<!\s)\s+\n/g, '\n')
    .replace(/^\n/, '');
  return lines && `${lines}\n`;
}

/** Escapes the values of one run of a template, and splits what the template printed into files. */
export class Output {
  private escapeWord = configWord;

  readonly escape = (value: unknown): string => {
    if (typeof value === 'string') return this.escapeWord(value);
    if (typeof value === 'number' || typeof value === 'boolean') return String(value);
    if (Array.isArray(value)) return value.map(this.escape).join(' ');
    throw new Error(`The value is ${value === undefined ? 'undefined' : 'not text, a number or a list'}.`);
  };

  /** The template's `file(name)`. It gives the mark that the template prints to begin that file. */
  readonly beginFile = (name: string): string => {
    if (!/^\w[\w.-]*$/.test(name) || [AGENT_CONFIG, COOKIE_MAP, PORT_MAP].includes(name)) {
      throw new Error(`${quote(name)} is not a name that a template may give a file.`);
    }
    this.escapeWord = /\.(map|list)$/.test(name) ? listWord : configWord;
    return FILE_MARK + name + FILE_MARK;
  };

  splitIntoFiles(printed: string): Files {
    const parts = [MAIN_CONFIG, ...printed.split(FILE_MARK)];
    const texts = new Map<string, string>();
    for (let at = 0; at < parts.length; at += 2) {
      const [name = '', text = ''] = parts.slice(at, at + 2);
      texts.set(name, (texts.get(name) ?? '') + text);
    }
    return new Map([...texts].map(([name, text]) => [name, tidy(text)]));
  }
}
