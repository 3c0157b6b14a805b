import { isDeepStrictEqual } from 'node:util';
import { FleetError, invalidSetting, quote } from '#libs/service';
import type { Store, View, WriteOptions } from '#libs/store';
import type { Scraper } from '../scraping/scraper.js';
import { putTarget, removeTarget, storedTargets } from './stored-targets.js';
import type { Origin, TargetSpec } from './target.js';

/** The targets of every origin, each with its scraper. A target that stays as it was keeps its scraper's state. */
export class Catalog {
  private fromFile: readonly TargetSpec[] = [];
  private scrapers = new Map<string, Scraper>();

  constructor(
    private readonly fromFlags: readonly TargetSpec[],
    private readonly store: Store,
    private readonly createScraper: (spec: TargetSpec, origin: Origin) => Scraper,
  ) {
    const twice = fromFlags.find(
      ({ name }, index) => fromFlags.findIndex((other) => other.name === name) < index,
    );
    if (twice)
      throw invalidSetting(`--target names ${quote(twice.name)} twice. Give each target a name of its own.`);
  }

  useFile(specs: readonly TargetSpec[]): void {
    this.fromFile = specs;
  }

  /** In the order that settles ties: flags, the file, then stored targets by name. It works while the database is down. */
  known(): Promise<Scraper[]> {
    return this.store.peek((view) => this.scrapersIn(view));
  }

  /** The same, and sure to have what other replicas have stored. */
  latest(): Promise<Scraper[]> {
    return this.store.read((view) => this.scrapersIn(view));
  }

  async apply(spec: TargetSpec, options: WriteOptions): Promise<void> {
    this.refuseIfConfigured(spec.name);
    await this.store.write((tx) => putTarget(tx, spec), options);
  }

  /** It also removes a stored target that a flag or the file has since hidden. */
  async delete(name: string, options: WriteOptions): Promise<boolean> {
    const deleted = await this.store.write((tx) => removeTarget(tx, name), options);
    if (!deleted) this.refuseIfConfigured(name);
    return deleted;
  }

  private refuseIfConfigured(name: string): void {
    const isIn = (specs: readonly TargetSpec[]): boolean => specs.some((spec) => spec.name === name);
    if (!isIn(this.fromFlags) && !isIn(this.fromFile)) return;
    const place = isIn(this.fromFlags) ? 'a --target flag' : 'the --config file';
    const message = `Target ${quote(name)} comes from ${place}. Change it there.`;
    throw new FleetError('FAILED_PRECONDITION', 'TARGET_IS_CONFIGURED', message, { name });
  }

  private scrapersIn(view: View): Scraper[] {
    const stored = [...view.rows(storedTargets)]
      .sort((a, b) => (a.id < b.id ? -1 : 1))
      .map(({ spec }) => spec);
    const next = new Map<string, Scraper>();
    const add = (specs: readonly TargetSpec[], origin: Origin): void => {
      for (const spec of specs) {
        if (next.has(spec.name)) continue;
        const last = this.scrapers.get(spec.name);
        const isSame = last?.origin === origin && isDeepStrictEqual(last.spec, spec);
        next.set(spec.name, isSame ? last : this.createScraper(spec, origin));
      }
    };
    add(this.fromFlags, 'flag');
    add(this.fromFile, 'file');
    add(stored, 'api');
    this.scrapers = next;
    return [...next.values()];
  }
}

export function targetNamed(name: string, scrapers: readonly Scraper[]): Scraper {
  const scraper = scrapers.find(({ spec }) => spec.name === name);
  if (scraper) return scraper;
  const message = `There is no target ${quote(name)}. List them with "fleetport get targets".`;
  throw new FleetError('NOT_FOUND', 'TARGET_NOT_FOUND', message);
}
