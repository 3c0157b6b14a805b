// Generates libs/contracts/src/generated from proto/. With --check, fails if the committed copy differs.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { contentsOf, writeOrCheck } from './write-or-check.js';

process.chdir(path.resolve(import.meta.dirname, '..'));
const TARGET = 'libs/contracts/src/generated';
const buf = (...args) =>
  execFileSync('node_modules/.bin/buf', args, { stdio: ['ignore', 'pipe', 'inherit'] });

/** Reflection serves these, comments included, so that `grpcurl describe` documents the API. */
function descriptorModule(protoFolder) {
  const set = new BinaryReader(buf('build', '--as-file-descriptor-set', '--path', protoFolder, '-o', '-'));
  const lines = [];
  while (set.pos < set.len) {
    set.tag();
    lines.push(`  '${Buffer.from(set.bytes()).toString('base64')}',\n`);
  }
  return `// Code generated from ${protoFolder}. DO NOT EDIT.\nexport const descriptors: readonly string[] = [\n${lines.join('')}];\n`;
}

function generate(folder) {
  buf('generate', '--output', folder, '--exclude-path', 'proto/grpc');
  fs.mkdirSync(path.join(folder, 'descriptors'));
  const apis = fs.readdirSync('proto/fleetport').map((name) => [name, `proto/fleetport/${name}`]);
  for (const [name, protoFolder] of [...apis, ['rpc', 'proto/google/rpc'], ['health', 'proto/grpc']]) {
    fs.writeFileSync(path.join(folder, 'descriptors', `${name}.ts`), descriptorModule(protoFolder));
  }
}

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'fleetport-contracts-'));
try {
  generate(scratch);
  writeOrCheck(TARGET, contentsOf(scratch), 'npm run generate');
} finally {
  fs.rmSync(scratch, { recursive: true });
}
