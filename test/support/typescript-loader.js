// Lets Node run benchmarks and test programs from their TypeScript source: node --import THIS_FILE PROGRAM.ts
import fs from 'node:fs';
import { register } from 'node:module';
import { fileURLToPath } from 'node:url';
import { isMainThread } from 'node:worker_threads';

if (isMainThread) register(import.meta.url);

export function resolve(specifier, context, next) {
  if (specifier.startsWith('#test/'))
    return next(new URL(`${specifier.slice(6)}.ts`, import.meta.url).href, context);
  if (specifier.startsWith('#'))
    return next(specifier, { ...context, conditions: ['fleetport-source', ...context.conditions] });
  if (specifier.startsWith('.') && context.parentURL?.endsWith('.ts')) {
    const source = new URL(specifier.replace(/\.js$/, '.ts'), context.parentURL);
    if (fs.existsSync(source)) return next(source.href, context);
  }
  return next(specifier, context);
}

export async function load(url, context, next) {
  if (!url.endsWith('.ts')) return next(url, context);
  const [{ transformFile }, { swc }] = await Promise.all([
    import('@swc/core'),
    import('../../jest.config.js'),
  ]);
  const { code } = await transformFile(fileURLToPath(url), { ...swc, sourceMaps: 'inline' });
  return { format: 'module', source: code, shortCircuit: true };
}
