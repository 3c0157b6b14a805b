// Helm reads only files inside a chart, and npm packs no symbolic links, so the chart holds copies of what it installs.
import path from 'node:path';
import { contentsOf, writeOrCheck } from './write-or-check.js';

const DEPLOY = path.resolve(import.meta.dirname, '../deploy');
const SOURCES = {
  alerts: /^[^/]+\.yaml$/,
  crds: /\.yaml$/,
  dashboards: /\.json$/,
  kubernetes: /\/(rbac|webhook)[^/]*\.yaml$/,
};

const copies = Object.entries(SOURCES).flatMap(([folder, pattern]) =>
  [...contentsOf(path.join(DEPLOY, folder))]
    .filter(([name]) => pattern.test(name))
    .map(([name, text]) => [path.join(folder, name), text]),
);
writeOrCheck(path.join(DEPLOY, 'helm/fleetport/files'), new Map(copies), 'npm run generate');
