// The release that CHANGELOG.md's upgrade steps start from.
import path from 'node:path';
import { describe } from '@jest/globals';
import { run } from './processes.js';

const checkout = process.env.FLEETPORT_PREVIOUS_CHECKOUT;

/** A path in the built checkout of that release. */
export const inPrevious = (file: string) => path.resolve(checkout ?? '', file);

export const PREVIOUS_FLEETPORT = inPrevious('bin/fleetport.js');

export const describeWithPrevious = checkout ? describe : describe.skip;

/** Gives a function that runs one release's command line, and gives its output or throws its error. */
export const commandLine =
  (program: string, flags: string[], env: Record<string, string> = {}) =>
  async (words: string, input?: object | object[]) => {
    const args = [program, ...words.split(' '), ...flags];
    const { code, stdout, stderr } = await run(process.execPath, args, { env, input: JSON.stringify(input) });
    if (code !== 0) throw new Error(`fleetport ${words} failed:\n${stdout}${stderr}`);
    return stdout;
  };
