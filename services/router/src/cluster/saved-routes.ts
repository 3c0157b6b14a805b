import { createReadStream } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Clock, pause, Wakeup } from '#libs/async';
import { errorCodeOf } from '#libs/retry';
import { Logger } from '#libs/service';
import { BackgroundTasks, InjectSettings } from '#libs/service/nest';
import { DataFolder } from '../config/data-folder.js';
import type { TableRow } from '../routes/route-table.js';
import type { RouterSettings } from '../settings/settings.js';
import type { Slice } from './objects.js';

/** Format 1 had no shared values, so it is read like any file of format 2 that has none. */
const FORMATS = [2, 1];
/** A thousand paths may have one value in these fields. It is written once, as the line `[VALUE]`, and rows give its number. */
const SHARED_FIELDS = ['secret', 'caSecret', 'lastCertificate'];
/** The settings that decide which objects the router watches. */
const SCOPE = [
  'kubeconfig',
  'kubeContext',
  'namespace',
  'routeLabels',
  'routeFields',
  'namespaceLabels',
  'ingressClass',
  'allowLoopback',
] as const;
const BETWEEN_SAVES_MS = 1000;
const BYTES_PER_WRITE = 256 * 1024;

export interface SavedRoute extends TableRow {
  readonly key: string;
  readonly hostKey: string;
  readonly hostChangedMs: number | undefined;
}

export interface SavedSlice extends Slice {
  readonly key: string;
}

interface Saved {
  readonly routes: SavedRoute;
  readonly slices: SavedSlice;
}

function* linesOf(rows: Iterable<object>): Generator {
  const numbers = new Map<unknown, number>();
  for (const row of rows) {
    const line: Record<string, unknown> = { ...row };
    for (const field of SHARED_FIELDS) {
      const value = line[field];
      if (value === undefined) continue;
      if (!numbers.has(value)) {
        numbers.set(value, numbers.size);
        yield [value];
      }
      line[field] = numbers.get(value);
    }
    yield line;
  }
}

function withSharedValues(line: Record<string, unknown>, shared: readonly unknown[]): unknown {
  for (const field of SHARED_FIELDS) {
    const value = line[field];
    if (typeof value === 'number') line[field] = shared[value];
  }
  return line;
}

function* chunksOf(heading: string | undefined, rows: Iterable<object>): Generator<string> {
  let chunk = `${heading}\n`;
  for (const line of linesOf(rows)) {
    chunk += `${JSON.stringify(line)}\n`;
    if (chunk.length < BYTES_PER_WRITE) continue;
    yield chunk;
    chunk = '';
  }
  yield chunk;
}

/** Keeps the Routes and their endpoints in the router's folder, so that it can start while the API server is away. */
@Injectable()
export class SavedRoutes implements OnApplicationBootstrap {
  /** The first line of a file, in each format. What was saved for another cluster or another shard is not used. */
  private readonly headings: readonly string[];
  private readonly pending = new Map<keyof Saved, () => Iterable<object>>();
  private readonly wakeup = new Wakeup(this.clock);

  constructor(
    @InjectSettings() settings: RouterSettings,
    private readonly folder: DataFolder,
    private readonly tasks: BackgroundTasks,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {
    const scope = Object.fromEntries(SCOPE.map((key) => [key, settings[key]]));
    this.headings = FORMATS.map((format) => JSON.stringify({ format, ...scope }));
  }

  onApplicationBootstrap(): void {
    this.tasks.run('saved Routes', async (signal) => {
      while (await this.wakeup.wait(signal)) {
        await this.flush();
        await pause(this.clock, BETWEEN_SAVES_MS, signal);
      }
      await this.flush();
    });
  }

  /** Saves soon. `rows` is called only then, so a burst of changes costs one write. */
  save<Kind extends keyof Saved>(kind: Kind, rows: () => Iterable<Saved[Kind]>): void {
    this.pending.set(kind, rows);
    this.wakeup.notify();
  }

  /** Gives undefined if nothing usable was saved. */
  async load<Kind extends keyof Saved>(kind: Kind): Promise<Saved[Kind][] | undefined> {
    const input = createReadStream(this.fileOf(kind));
    let rows: Saved[Kind][] | undefined;
    const shared: unknown[] = [];
    try {
      for await (const text of createInterface({ input })) {
        if (!rows) {
          if (!this.headings.includes(text)) break;
          rows = [];
          continue;
        }
        const line = JSON.parse(text) as Record<string, unknown> | unknown[];
        if (Array.isArray(line)) shared.push(line[0]);
        else rows.push(withSharedValues(line, shared) as Saved[Kind]);
      }
      return rows;
    } catch (error) {
      // The error is not logged, because a syntax error quotes the line, which may hold a private key.
      if (errorCodeOf(error) !== 'ENOENT')
        this.logger.warn({ file: this.fileOf(kind) }, 'cannot read the saved Routes');
      return undefined;
    } finally {
      input.destroy();
    }
  }

  private fileOf(kind: keyof Saved): string {
    return path.join(this.folder.path, `${kind}.jsonl`);
  }

  /** A failure is only logged, so that a full disk does not stop the router. */
  private async flush(): Promise<void> {
    const saves = [...this.pending];
    this.pending.clear();
    for (const [kind, rows] of saves) {
      const file = this.fileOf(kind);
      try {
        await writeFile(`${file}.new`, chunksOf(this.headings[0], rows()), { mode: 0o600, flush: true });
        await rename(`${file}.new`, file);
      } catch (err) {
        this.logger.error({ err, file }, 'cannot save the Routes');
      }
    }
  }
}
