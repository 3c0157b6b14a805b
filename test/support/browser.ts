import { chromium } from 'playwright-core';
import { onCleanUp } from './cleanup.js';
import { findTool } from './find-tool.js';

/** A page in Chromium, with what it has requested and logged, and readers for the overview's tables. */
export async function openBrowser() {
  // The browser may resolve no name, so its own background traffic stays at home too.
  const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server'];
  const browser = await chromium.launch({ executablePath: findTool('chromium'), args });
  onCleanUp(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1200, height: 600 } });
  const [requested, complaints] = [[] as string[], [] as string[]];
  page.on('request', (request) => requested.push(request.url()));
  page.on('console', (message) => complaints.push(message.text()));
  page.on('pageerror', (error) => complaints.push(error.message));
  const section = (name: string) => page.getByRole('region', { name, exact: true });
  return {
    page,
    requested,
    complaints,
    section,
    rowsOf: (name: string) =>
      section(name)
        .locator('tbody tr')
        .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent))),
    /** With OVERVIEW_SCREENSHOTS=FOLDER, saves a picture there. This is how docs/images/overview.png is made. */
    async screenshot(name: string) {
      const folder = process.env.OVERVIEW_SCREENSHOTS;
      if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
    },
  };
}
