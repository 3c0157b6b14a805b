import { readdir, readFile, stat } from 'node:fs/promises';
import path from 'node:path';
import { errorCodeOf } from '#libs/retry';
import { formatBytes, type Logger, messageOf, MIB } from '#libs/service';
import type { TargetGroup } from './job.js';

/** A file is parsed in one piece, and a larger one would keep health checks waiting for over a second. */
const MAX_FILE_BYTES = 4 * MIB;

interface GroupFile {
  /** What the file held when it was last read, whether or not that was valid. */
  readonly content: Buffer | undefined;
  /** The groups of the last valid version. */
  readonly groups: readonly TargetGroup[];
  readonly problem: string | undefined;
}

async function filesMatching(pattern: string): Promise<string[]> {
  const [folder, name] = [path.dirname(pattern), path.basename(pattern)];
  const [start = '', end] = name.split('*');
  const matches = (entry: string): boolean =>
    end === undefined ? entry === name : entry.startsWith(start) && entry.slice(start.length).endsWith(end);
  const entries = await readdir(folder).catch((error: unknown) => {
    if (errorCodeOf(error) === 'ENOENT') return [];
    throw error;
  });
  return entries
    .filter(matches)
    .sort()
    .map((entry) => path.join(folder, entry));
}

async function contentOf(file: string): Promise<Buffer> {
  const stats = await stat(file);
  if (!stats.isFile() || stats.size > MAX_FILE_BYTES)
    throw new Error(
      `${file} must be a file of at most ${formatBytes(MAX_FILE_BYTES)}. Split it into several.`,
    );
  return readFile(file);
}

/** The groups in the files of `file_sd_configs`. A file that cannot be read keeps its last good groups until it is deleted. */
export class FileGroups {
  private files = new Map<string, GroupFile>();
  private listings = new Map<string, { readonly files: readonly string[]; readonly problem?: string }>();

  constructor(private readonly logger: Logger) {}

  groupsOf(pattern: string): TargetGroup[] {
    return this.listings.get(pattern)?.files.flatMap((file) => this.files.get(file)?.groups ?? []) ?? [];
  }

  isFailing(pattern: string): boolean {
    const { files = [], problem } = this.listings.get(pattern) ?? {};
    return problem !== undefined || files.some((file) => this.files.get(file)?.problem !== undefined);
  }

  /** Reads the files again, and returns whether the groups may have changed. */
  async refresh(patterns: readonly string[]): Promise<boolean> {
    const listings: typeof this.listings = new Map();
    const files = new Map<string, GroupFile>();
    for (const pattern of patterns) {
      const last = this.listings.get(pattern);
      const listing = await filesMatching(pattern).then(
        (found) => ({ files: found }),
        (error: unknown) => ({ files: last?.files ?? [], problem: this.report(error, last?.problem) }),
      );
      listings.set(pattern, listing);
      for (const file of listing.files) if (!files.has(file)) files.set(file, await this.read(file));
    }
    const hasChanged =
      files.size !== this.files.size ||
      [...files].some(([file, { groups }]) => this.files.get(file)?.groups !== groups);
    [this.listings, this.files] = [listings, files];
    return hasChanged;
  }

  private async read(file: string): Promise<GroupFile> {
    const last = this.files.get(file);
    let content: Buffer | undefined;
    try {
      content = await contentOf(file);
      if (last?.content?.equals(content)) return last;
      // A gateway without such files does not need to load zod and the YAML parser.
      const { parseGroupFile } = await import('./group-file.js');
      return { content, groups: parseGroupFile(content, file), problem: undefined };
    } catch (error) {
      return { content, groups: last?.groups ?? [], problem: this.report(error, last?.problem) };
    }
  }

  private report(error: unknown, lastProblem: string | undefined): string {
    const problem = messageOf(error);
    if (problem !== lastProblem)
      this.logger.error({ problem }, 'cannot read a file of targets, so its last good version stays');
    return problem;
  }
}
