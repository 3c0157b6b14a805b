import { hash, type X509Certificate } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { Injectable } from '@nestjs/common';
import { Clock, Wakeup } from '#libs/async';
import { backoffDelayMs } from '#libs/retry';
import { type Environment, Logger, messageOf } from '#libs/service';
import { BackgroundTasks, InjectEnvironment } from '#libs/service/nest';
import { DataFolder } from '../config/data-folder.js';
import { ReloadQueue } from '../haproxy/reload-queue.js';
import { AgentMetrics } from '../metrics/agent-metrics.js';
import { certificatesIn, type PemFile } from '../routes/certificates.js';
import { download } from './download.js';
import {
  distributionPointsOf,
  readRevocationList,
  replacementFault,
  revocationFileOf,
  type RevocationList,
} from './revocation-list.js';

const RETRY = { initialMs: 1000, maxMs: 300_000 };
/** An authority may publish a revocation long before its list expires. */
const LONGEST_INTERVAL_MS = 3_600_000;
/** How long a new authority's clients may hold up a configuration, which would refuse them until their list has come. */
const PATIENCE_MS = 3000;

/** The distribution points of one authority, and the last good list from them. */
interface Source {
  readonly urls: readonly string[];
  readonly fileName: string;
  list?: RevocationList | undefined;
}

/** One version of `--mutual-tls-ca`, and the lists that have been got for it. */
interface Bundle {
  readonly name: string;
  readonly authorities: readonly X509Certificate[];
  readonly sources: readonly Source[];
  readonly stop: AbortController;
  file?: PemFile | undefined;
}

/** Downloads the revocation lists that the clients' authorities name, and keeps them current. */
@Injectable()
export class RevocationLists {
  private readonly folder: string;
  private bundle: Bundle | undefined;

  constructor(
    @InjectEnvironment() private readonly env: Environment,
    dataFolder: DataFolder,
    private readonly reloads: ReloadQueue,
    private readonly metrics: AgentMetrics,
    private readonly tasks: BackgroundTasks,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {
    this.folder = path.join(dataFolder.path, 'revocation-lists');
  }

  /** The lists for these authorities, or undefined if they name no distribution point. Calls must not overlap. */
  async fileFor(clientCa: PemFile): Promise<PemFile | undefined> {
    const bundle = this.bundle?.name === clientCa.name ? this.bundle : await this.switchTo(clientCa);
    if (bundle.sources.length === 0) return undefined;
    return (bundle.file ??= revocationFileOf(bundle.sources.flatMap(({ list }) => list ?? [])));
  }

  private async switchTo({ name, text }: PemFile): Promise<Bundle> {
    const authorities = certificatesIn(text, '--mutual-tls-ca');
    const points = authorities.map(distributionPointsOf).filter((urls) => urls.length > 0);
    const byFile = new Map(
      points.map((urls) => [`${hash('sha256', urls.join(' ')).slice(0, 32)}.pem`, urls]),
    );
    const sources: Source[] = [...byFile].map(([fileName, urls]) => ({ fileName, urls }));
    const bundle = { name, authorities, sources, stop: new AbortController() };
    this.bundle?.stop.abort();
    await this.restore(bundle);
    this.bundle = bundle;
    this.metrics.revocationListExpiry.reset();
    const untried = new Set(sources.filter(({ list }) => !list || list.expiresMs <= this.clock.nowMs()));
    const allTried = new Wakeup(this.clock);
    for (const source of sources) {
      const onTried = (): void => {
        if (untried.delete(source) && untried.size === 0) allTried.notify();
      };
      this.report(source);
      this.tasks.run('revocation list', (signal) =>
        this.follow(bundle, source, AbortSignal.any([signal, bundle.stop.signal]), onTried),
      );
    }
    if (untried.size > 0) await allTried.wait(this.tasks.signal, PATIENCE_MS);
    return bundle;
  }

  /** Takes the saved lists that these authorities signed, and removes the files of other distribution points. */
  private async restore({ sources, authorities }: Bundle): Promise<void> {
    for (const name of await readdir(this.folder).catch(() => [])) {
      const [file, source] = [
        path.join(this.folder, name),
        sources.find(({ fileName }) => fileName === name),
      ];
      try {
        if (source) source.list = readRevocationList(await readFile(file), authorities);
        else await rm(file, { force: true });
      } catch (error) {
        this.logger.warn({ file, problem: messageOf(error) }, 'a saved revocation list is not used');
      }
    }
  }

  private async follow(
    bundle: Bundle,
    source: Source,
    signal: AbortSignal,
    onTried: () => void,
  ): Promise<void> {
    const timer = new Wakeup(this.clock);
    let failures = 0;
    let waitMs: number;
    do {
      const list = await this.fetch(bundle, source, signal);
      if (signal.aborted) return;
      if (list && list.pem !== source.list?.pem) await this.use(bundle, source, list);
      onTried();
      failures = list ? 0 : failures + 1;
      // Each wait is at most half of the time that is left, so there are several tries before the list expires.
      const leftMs = (source.list?.expiresMs ?? 0) - this.clock.nowMs();
      const longestMs = list ? LONGEST_INTERVAL_MS : backoffDelayMs(RETRY, failures - 1);
      waitMs =
        leftMs > 0
          ? Math.min(longestMs, Math.max(leftMs / 2, RETRY.initialMs))
          : Math.min(longestMs, RETRY.maxMs);
    } while (await timer.wait(signal, waitMs));
  }

  /** Gives the first good list at the source's URLs. */
  private async fetch(
    { authorities }: Bundle,
    source: Source,
    signal: AbortSignal,
  ): Promise<RevocationList | undefined> {
    const problems: string[] = [];
    for (const url of source.urls) {
      try {
        const list = readRevocationList(await download(url, this.env, signal), authorities);
        const fault = replacementFault(list, source.list, this.clock.nowMs());
        if (!fault) return list;
        problems.push(`${url}: ${fault}`);
      } catch (error) {
        if (signal.aborted) return undefined;
        problems.push(`${url}: ${messageOf(error)}`);
      }
    }
    if ((source.list?.expiresMs ?? 0) > this.clock.nowMs())
      this.logger.warn({ problems }, 'cannot renew a revocation list, so the last good one stays');
    else
      this.logger.error({ problems }, "cannot get a revocation list, so its authority's clients are refused");
    return undefined;
  }

  /** A failure to save is only logged, so that a full disk does not keep a revocation from taking effect. */
  private async use(bundle: Bundle, source: Source, list: RevocationList): Promise<void> {
    source.list = list;
    bundle.file = undefined;
    this.report(source);
    this.reloads.request();
    const file = path.join(this.folder, source.fileName);
    try {
      await mkdir(this.folder, { recursive: true });
      await writeFile(`${file}.new`, list.pem, { flush: true });
      await rename(`${file}.new`, file);
    } catch (err) {
      this.logger.error({ err, file }, 'cannot save a revocation list');
    }
  }

  private report({ urls: [url], list }: Source): void {
    this.metrics.revocationListExpiry.set({ url }, (list?.expiresMs ?? 0) / 1000);
  }
}
