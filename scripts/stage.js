// Copies the built package and its production dependencies into a folder, as the images hold them.
// Usage: node scripts/stage.js FOLDER [--with-cloud-sdks]
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

const ROOT = path.resolve(import.meta.dirname, '..');
const folder = path.resolve(process.argv[2]);
const { files } = JSON.parse(fs.readFileSync(path.join(ROOT, 'package.json'), 'utf8'));

for (const entry of [...files, 'package.json', 'package-lock.json', 'LICENSE']) {
  fs.cpSync(path.join(ROOT, entry), path.join(folder, entry), { recursive: true });
}
const omitted = process.argv.includes('--with-cloud-sdks')
  ? ['--omit=dev']
  : ['--omit=dev', '--omit=optional'];
execFileSync(
  'npm',
  ['ci', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund', ...omitted, `--prefix=${folder}`],
  {
    stdio: 'inherit',
  },
);
