import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import path from 'node:path';
import { Eta, type TemplateFunction } from 'eta';
import { causesOf } from '#libs/retry';
import { invalidSetting, messageOf, quote } from '#libs/service';
import { AGENT_CONFIG, MAIN_CONFIG, PORT_MAP } from './folders.js';

const PACKAGE_ROOT = path.dirname(createRequire(import.meta.url).resolve('fleetport/package.json'));
export const DEFAULT_TEMPLATE_FILE = path.join(PACKAGE_ROOT, 'templates/haproxy.cfg.eta');

const DATA_NAMES =
  'name, settings, env, listen, hasStatsLogin, defaultCertificate, routes, file, logFormat, onePerHost, prefixEntries';
// No escaped value can hold it, so only the template can begin a file.
const FILE_MARK = '\0';

/** The text of each file, by name. */
export type Files = ReadonlyMap<string, string>;

/** One word of a configuration. Between single quotes HAProxy expands nothing. */
export function configWord(text: string): string {
  if (/^[\w.,:/@=+*!-]+$/.test(text)) return text;
  if (/\p{Cc}/u.test(text)) throw new Error(`${quote(text)} has a line break or another control character.`);
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Maps and lists have no quoting, so what would break a line there is refused. */
export function listWord(text: string): string {
  if (/^[^\s\p{Cc}#[][^\s\p{Cc}]*$/u.test(text)) return text;
  throw new Error(
    `${quote(text)} cannot stand in a map or a list: it is empty, has a space, or begins with "#" or "[".`,
  );
}

function withoutBlankLines(text: string): string {
  // The look-behind keeps a long run of spaces from being searched once for each of them.
  return `${text}\n`.replace(/(?<!\s)\s+\n/g, '\n').replace(/^\n/, '');
}

/** An Eta template in which `<%= value %>` is escaped for the file that it lands in. */
export class Template {
  private readonly eta = new Eta({
    autoTrim: false,
    debug: true,
    functionHeader: `const { ${DATA_NAMES} } = it;`,
    escapeFunction: (value) => this.escape(value),
  });
  private readonly compiled: TemplateFunction;
  private escapeWord = configWord;

  constructor(source: string) {
    if (/\{\{-?\s*define /.test(source)) {
      throw new Error(
        'it is a Go template, and this router reads Eta; start from "fleetport router template"',
      );
    }
    this.compiled = this.eta.compile(source.replace(/\r\n?/g, '\n'));
  }

  static async load(file: string = DEFAULT_TEMPLATE_FILE): Promise<Template> {
    try {
      const bytes = await readFile(file);
      const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8';
      return new Template(new TextDecoder(encoding).decode(bytes));
    } catch (error) {
      // After a syntax error Eta prints all of the compiled program.
      const [summary = ''] = messageOf(error).split(/\n=+\n/);
      throw invalidSetting(`--template ${file}: ${summary.replace('\n\n', ': ')}.`);
    }
  }

  render(model: object): Files {
    this.escapeWord = configWord;
    const [main = '', ...rest] = this.expand(model).split(FILE_MARK);
    const files = new Map([[MAIN_CONFIG, main]]);
    for (let at = 0; at < rest.length; at += 2) {
      const [name = '', text = ''] = rest.slice(at, at + 2);
      files.set(name, (files.get(name) ?? '') + text);
    }
    return new Map([...files].map(([name, text]) => [name, withoutBlankLines(text)]));
  }

  private expand(model: object): string {
    try {
      return this.eta.render(this.compiled, { ...model, file: this.beginFile });
    } catch (cause) {
      const [place] = messageOf(cause).split('\n');
      throw new Error(`The template fails at ${place ?? 'a line'}: ${messageOf(causesOf(cause).at(-1))}`, {
        cause,
      });
    }
  }

  private readonly beginFile = (name: string): string => {
    if (!/^\w[\w.-]*$/.test(name) || name === AGENT_CONFIG || name === PORT_MAP) {
      throw new Error(`${quote(name)} is not a name that a template may give a file.`);
    }
    this.escapeWord = /\.(map|list)$/.test(name) ? listWord : configWord;
    return FILE_MARK + name + FILE_MARK;
  };

  private escape(value: unknown): string {
    if (typeof value === 'string') return this.escapeWord(value);
    if (typeof value === 'number' || typeof value === 'boolean') return String(value);
    if (Array.isArray(value)) return value.map((item) => this.escape(item)).join(' ');
    throw new Error(`The value is ${value === undefined ? 'undefined' : 'not text, a number or a list'}.`);
  }
}
