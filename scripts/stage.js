// Puts one of the two parts of an image's /app into a folder. They are separate layers, because they change separately.
// Usage: node scripts/stage.js dependencies FOLDER [--with-cloud-sdks]
//        node scripts/stage.js program FOLDER
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';

const ROOT = path.resolve(import.meta.dirname, '..');

function copy(entries, folder) {
  for (const entry of entries)
    fs.cpSync(path.join(ROOT, entry), path.join(folder, entry), { recursive: true });
}

/** The SQLite package has a binary for every platform, and the C sources for compiling another. */
function dropOtherPlatforms(folder) {
  const sqlite = path.join(folder, 'node_modules/@photostructure/sqlite');
  const libc = process.report.getReport().header.glibcVersionRuntime ? 'glibc' : 'musl';
  const isOurs = (file) =>
    path.dirname(file) === `${process.platform}-${process.arch}` &&
    (process.platform !== 'linux' || file.endsWith(`.${libc}.node`));
  const prebuilds = path.join(sqlite, 'prebuilds');
  for (const file of fs.readdirSync(prebuilds, { recursive: true })) {
    if (file.endsWith('.node') && !isOurs(file)) fs.rmSync(path.join(prebuilds, file));
  }
  fs.rmSync(path.join(sqlite, 'src'), { recursive: true });
}

function stageDependencies(folder) {
  copy(['package.json', 'package-lock.json'], folder);
  const args = ['ci', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund', '--omit=dev'];
  if (!process.argv.includes('--with-cloud-sdks')) args.push('--omit=optional');
  execFileSync('npm', [...args, `--prefix=${folder}`], { stdio: 'inherit' });
  dropOtherPlatforms(folder);
}

function stageProgram(folder) {
  const { files } = JSON.parse(fs.readFileSync(path.join(ROOT, 'package.json'), 'utf8'));
  copy([...files, 'LICENSE'], folder);
}

const [part, folder] = process.argv.slice(2);
const stage = { dependencies: stageDependencies, program: stageProgram }[part];
if (!stage || !folder) {
  console.error('Usage: node scripts/stage.js dependencies|program FOLDER [--with-cloud-sdks]');
  process.exit(2);
}
stage(path.resolve(folder));
