import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import path from 'node:path';
import { Eta, type TemplateFunction } from 'eta';
import { answerRequests } from '#libs/async';
import { causesOf } from '#libs/retry';
import { invalidSetting, messageOf } from '#libs/service';
import { decodeText } from '#libs/text';
import { type Files, Output } from './output.js';

const PACKAGE_ROOT = path.dirname(createRequire(import.meta.url).resolve('fleetport/package.json'));
export const DEFAULT_TEMPLATE_FILE = path.join(PACKAGE_ROOT, 'services/router/templates/haproxy.cfg.eta');

// Add no name here: a user's template may declare it too, and would no longer compile. Newer data is read from `it`.
const DATA_NAMES =
  'name, settings, env, listen, hasStatsLogin, defaultCertificate, routes, file, logFormat, onePerHost, prefixEntries, paced';
// With `debug`, an error says which line of the template failed.
const OPTIONS = { autoTrim: false, debug: true, functionHeader: `const { ${DATA_NAMES} } = it;` } as const;

/** Refuses the mistakes that would otherwise fail obscurely, or not at all. */
function checkSource(source: string): void {
  // HAProxy would accept an empty configuration, and serve nothing.
  if (source.trim() === '') throw new Error('it is empty; start from "fleetport router template"');
  if (/\{\{-?\s*define /.test(source)) {
    throw new Error('it is a Go template, and this router reads Eta; start from "fleetport router template"');
  }
}

/** An Eta template in which `<%= value %>` is escaped for the file that the value is written to. */
export class Template {
  private readonly compiled: TemplateFunction;

  constructor(text: string) {
    const source = text.replace(/\r\n?/g, '\n');
    checkSource(source);
    this.compiled = new Eta(OPTIONS).compile(source, { async: true });
  }

  static async load(file: string = DEFAULT_TEMPLATE_FILE): Promise<Template> {
    try {
      return new Template(decodeText(await readFile(file)));
    } catch (error) {
      // After a syntax error Eta's message goes on to list the whole compiled program.
      const [summary = ''] = messageOf(error).split(/\n=+\n/);
      throw invalidSetting(`--template ${file}: ${summary.replace('\n\n', ': ')}.`);
    }
  }

  async render(model: object): Promise<Files> {
    const output = new Output();
    const eta = new Eta({ ...OPTIONS, escapeFunction: output.escape });
    try {
      const printed = await eta.renderAsync(this.compiled, { ...model, file: output.beginFile });
      await answerRequests();
      return output.splitIntoFiles(printed);
    } catch (cause) {
      const [place = 'a line'] = messageOf(cause).split('\n');
      throw new Error(`The template fails at ${place}: ${messageOf(causesOf(cause).at(-1))}`, { cause });
    }
  }
}
