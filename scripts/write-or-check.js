import fs from 'node:fs';
import path from 'node:path';

/** The files below a folder, by relative path. */
export function contentsOf(folder) {
  const names = fs.existsSync(folder) ? fs.readdirSync(folder, { recursive: true }) : [];
  const files = names.filter((name) => fs.statSync(path.join(folder, name)).isFile());
  return new Map(files.map((name) => [name, fs.readFileSync(path.join(folder, name), 'utf8')]));
}

/** Makes a folder hold exactly these generated files; with --check, only fails if it does not. */
export function writeOrCheck(folder, files, command) {
  const committed = contentsOf(folder);
  const stale = [...new Set([...files.keys(), ...committed.keys()])].filter(
    (name) => files.get(name) !== committed.get(name),
  );
  if (process.argv.includes('--check')) {
    if (stale.length === 0) return;
    console.error(`Out of date in ${folder}: ${stale.join(', ')}. Run: ${command}`);
    process.exitCode = 1;
    return;
  }
  for (const name of stale) {
    const file = path.join(folder, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    if (files.has(name)) fs.writeFileSync(file, files.get(name));
    else fs.rmSync(file);
  }
}
