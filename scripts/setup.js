// Installs and builds whatever is out of date. It runs before anything is installed, so it has no dependencies.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

const ROOT = path.resolve(import.meta.dirname, '..');
process.chdir(ROOT);

function hashOf(files) {
  const hash = createHash('sha256');
  for (const file of files) hash.update(`${file}\0`).update(fs.readFileSync(file));
  return hash.digest('hex');
}

function run(command, args) {
  // Progress goes to standard error, which keeps the output of `npm run bench -- --json` clean.
  const { status } = spawnSync(command, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

function whenStale(stampFile, inputs, work) {
  const stamp = hashOf(inputs);
  if (fs.existsSync(stampFile) && fs.readFileSync(stampFile, 'utf8') === stamp) return;
  work();
  fs.writeFileSync(stampFile, stamp);
}

function install() {
  const npmJustInstalled = ['ci', 'install'].includes(process.env.npm_command);
  if (npmJustInstalled && fs.existsSync('node_modules/typescript')) return;
  console.error('Installing dependencies…');
  const args = ['ci', '--ignore-scripts', '--include=dev', '--global=false', '--no-audit', '--no-fund'];
  args.push('--dry-run=false', `--prefix=${ROOT}`);
  if (process.env.npm_execpath) run(process.execPath, [process.env.npm_execpath, ...args]);
  else run('npm', args);
}

function build() {
  console.error('Building…');
  fs.rmSync('dist', { recursive: true, force: true });
  run(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json']);
}

const sources = ['libs', 'services']
  .filter((folder) => fs.existsSync(folder))
  .flatMap((folder) => fs.readdirSync(folder, { recursive: true }).map((file) => path.join(folder, file)))
  .filter((file) => file.endsWith('.ts') && !/\.spec\.ts$|[\\/]testing[\\/]/.test(file))
  .sort();

whenStale('node_modules/.stamp', ['package-lock.json'], install);
whenStale('dist/.stamp', ['package-lock.json', 'tsconfig.json', 'tsconfig.build.json', ...sources], build);
