import { createHash } from 'node:crypto';
import { VERSION } from '#libs/service';
import { escapeHtml } from './markup.js';
import { SCRIPT } from './script.js';
import { STYLE } from './style.js';
import type { View } from './views.js';

const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** The browser runs only our script and loads nothing from elsewhere, even if something were to slip through unescaped. */
export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `style-src ${hashOf(STYLE)}`,
  `script-src ${hashOf(SCRIPT)}`,
  "connect-src 'self'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'self'",
  "frame-ancestors 'none'",
].join('; ');

/** Links are relative, so the page works behind a proxy's prefix. */
export function pageHtml({ title, form, main }: View, nowMs: number): string {
  const time = new Date(nowMs).toISOString();
  const heading =
    title === ''
      ? `Fleetport <small>${escapeHtml(VERSION)}</small>`
      : `<a href="?">Fleetport</a> / ${escapeHtml(title)}`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title && `${escapeHtml(title)} - `}Fleetport</title>
<link rel="icon" href="data:,">
<style>${STYLE}</style>
</head>
<body>
<header>
<h1>${heading}</h1>
${form}
<time id="time" datetime="${time}">${time.slice(0, 10)} ${time.slice(11, 19)} UTC</time>
<label hidden><input id="live" type="checkbox" checked> Keep refreshing</label>
<a href="metrics">Metrics</a>
</header>
<p id="stale" class="bad" role="status"></p>
<main id="main">
${main}
</main>
<script>${SCRIPT}</script>
</body>
</html>
`;
}
