// Writes docs/reference from the contracts and the built code. With --check, fails if the committed pages differ.
import path from 'node:path';
import { apiPages } from './reference/api.js';
import { commandsPage, settingsPage } from './reference/settings.js';
import { writeOrCheck } from './write-or-check.js';

process.chdir(path.resolve(import.meta.dirname, '..'));
const pages = new Map([
  ...apiPages(),
  ['settings.md', await settingsPage()],
  ['commands.md', commandsPage()],
]);
writeOrCheck('docs/reference', pages, 'npm run docs');
