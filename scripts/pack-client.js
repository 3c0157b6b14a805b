// Packs the typed clients alone, as @fleetport/client, from the built package.
// Usage: node scripts/pack-client.js [FOLDER]
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

const ROOT = path.resolve(import.meta.dirname, '..');
const LIBS = ['contracts', 'async', 'json', 'text'];
const DEPENDENCIES = ['@bufbuild/protobuf', '@exodus/bytes', '@grpc/grpc-js', 'p-queue'];

const whole = JSON.parse(fs.readFileSync(path.join(ROOT, 'package.json'), 'utf8'));
const { version, license, type, engines, exports } = whole;
const manifest = {
  name: '@fleetport/client',
  description: "Typed gRPC clients for Fleetport's services",
  version,
  license,
  type,
  engines,
  exports,
  imports: { '#libs/*': whole.imports['#libs/*'].default },
  dependencies: Object.fromEntries(DEPENDENCIES.map((name) => [name, whole.dependencies[name]])),
};

const staged = fs.mkdtempSync(path.join(os.tmpdir(), 'fleetport-client-'));
try {
  for (const entry of [...LIBS.map((lib) => `dist/libs/${lib}`), 'proto', 'LICENSE']) {
    const filter = (file) => !file.endsWith('.map');
    fs.cpSync(path.join(ROOT, entry), path.join(staged, entry), { recursive: true, filter });
  }
  fs.writeFileSync(path.join(staged, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  const destination = path.resolve(process.argv[2] ?? '.');
  execFileSync('npm', ['pack', '--silent', '--pack-destination', destination], {
    cwd: staged,
    stdio: 'inherit',
  });
} finally {
  fs.rmSync(staged, { recursive: true });
}
