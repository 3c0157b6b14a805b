import fs from 'node:fs';
import path from 'node:path';
import { PROJECT_ROOT } from './find-tool.js';

const DASHBOARDS = path.join(PROJECT_ROOT, 'deploy/dashboards');

/** What is left of a query without its labels, ranges, functions and keywords. */
export function metricsIn(query: string): string[] {
  const bare = query.replace(/\{[^}]*\}|\[[^\]]*\]|\b(by|on|without|ignoring|group_left) \([^)]*\)/g, '');
  return bare.match(/\b(?!(?:and|or|unless|offset)\b)[a-z_]\w*\b(?!\s*\()/gi) ?? [];
}

/** Every query of every dashboard, with its variables set to All. */
export const PANEL_QUERIES = fs.readdirSync(DASHBOARDS).flatMap((file) =>
  JSON.parse(fs.readFileSync(path.join(DASHBOARDS, file), 'utf8')).panels.flatMap(({ title, targets = [] }) =>
    targets.map(({ expr, legendFormat = '', format }) => ({
      panel: `${path.basename(file, '.json')}: ${title}`,
      legend: legendFormat,
      isTable: format === 'table',
      query: expr.replaceAll('$__rate_interval', '5m').replace(/\$\w+/g, '.+'),
    })),
  ),
);
