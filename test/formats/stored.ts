import fs from 'node:fs';
import path from 'node:path';

const FIXTURES = path.join(import.meta.dirname, 'fixtures');

/** In a dump it stands for the NeuVector double's address, which differs in each run and is a key of some rows. */
export const CONTROLLER = 'CONTROLLER_ADDRESS';
/** Stands for the fingerprint of that controller's certificate, which is new in each run too. */
export const CERTIFICATE = 'CONTROLLER_CERTIFICATE';

/** A service's format version is the number of its migrations. */
export const currentVersionOf = (sample): number => sample.schema.migrations.length;

export const folderOf = (sample, version: number) => path.join(FIXTURES, sample.name, String(version));

export function storedVersionsOf(sample) {
  const folder = path.join(FIXTURES, sample.name);
  return fs.existsSync(folder) ? fs.readdirSync(folder).map(Number) : [];
}
