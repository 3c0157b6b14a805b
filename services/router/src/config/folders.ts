import { mkdir, readdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import type { PemFile } from '../routes/certificates.js';
import { DataFolder } from './data-folder.js';
import { AGENT_CONFIG, CERTIFICATES, type Generation, PORT_MAP } from './layout.js';

// These lines are not in the template, since the agent cannot work without them. Without `noreuseport`, a second
// router on the same port would silently take a share of the connections.
function agentConfig(socketName: string): string {
  return `global\n  noreuseport\n  stats socket unix@${socketName} mode 600 level admin expose-fd listeners\n`;
}

/** Writes and removes the generations and the certificates in the router's folder. */
@Injectable()
export class ConfigFolders implements OnModuleInit {
  readonly root: string;
  /** The text of each file in `certs`. */
  private readonly certificates = new Map<string, string>();
  private generations = 0;

  constructor(@Inject(DataFolder) folder: Pick<DataFolder, 'path'>) {
    this.root = folder.path;
  }

  /** Removes the certificates and configurations that an earlier run left. */
  async onModuleInit(): Promise<void> {
    const stale = (await readdir(this.root)).filter(
      (name) => name === CERTIFICATES || /^config-\d+$/.test(name),
    );
    for (const name of stale) await rm(path.join(this.root, name), { recursive: true, force: true });
    await mkdir(path.join(this.root, CERTIFICATES), { mode: 0o700 });
  }

  /** HAProxy reads these files only as it starts, so a file may be replaced while a process serves from it. */
  async writePems(pems: readonly PemFile[]): Promise<void> {
    for (const { name, text } of pems) {
      if (this.certificates.get(name) === text) continue;
      // After a failed write, the file holds neither text.
      this.certificates.set(name, '');
      await writeFile(path.join(this.root, CERTIFICATES, name), text, { mode: 0o600 });
      this.certificates.set(name, text);
    }
  }

  async write(files: ReadonlyMap<string, string>, pems: readonly PemFile[]): Promise<Generation> {
    await this.writePems(pems);
    const number = ++this.generations;
    const [folder, socketName] = [path.join(this.root, `config-${number}`), `admin-${number}.sock`];
    const allFiles = new Map(files).set(AGENT_CONFIG, agentConfig(socketName)).set(PORT_MAP, '');
    try {
      await mkdir(folder);
      for (const [name, text] of allFiles) await writeFile(path.join(folder, name), text);
      return { folder, socketName };
    } catch (error) {
      await this.discard({ folder, socketName });
      throw error;
    }
  }

  discard({ folder }: Generation): Promise<void> {
    return rm(folder, { recursive: true, force: true });
  }

  /** Points `current` and `haproxy.sock` at a generation, for operators, and removes the certificates that it does not use. */
  async markCurrent({ folder, socketName }: Generation, pems: readonly PemFile[]): Promise<void> {
    await this.link('current', path.basename(folder));
    await this.link('haproxy.sock', path.join(path.basename(folder), socketName));
    const used = new Set(pems.map(({ name }) => name));
    for (const name of [...this.certificates.keys()].filter((known) => !used.has(known))) {
      this.certificates.delete(name);
      await rm(path.join(this.root, CERTIFICATES, name), { force: true });
    }
  }

  private async link(name: string, target: string): Promise<void> {
    const draft = path.join(this.root, `${name}.new`);
    await rm(draft, { force: true });
    await symlink(target, draft);
    await rename(draft, path.join(this.root, name));
  }
}
