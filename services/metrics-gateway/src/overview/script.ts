const REFRESH_SECONDS = 10;

/**
 * Runs in the browser, and replaces the tables with fresh ones. A reload would lose the keyboard's focus, a selection
 * and a half-typed search.
 */
export const SCRIPT = `
const byId = (id) => document.getElementById(id);

async function refresh() {
  const reply = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(30000) });
  if (!reply.ok) throw new Error('HTTP ' + reply.status);
  const fresh = new DOMParser().parseFromString(await reply.text(), 'text/html');
  const main = byId('main');
  if (!getSelection().isCollapsed && main.contains(getSelection().anchorNode)) return;
  const focused = main.contains(document.activeElement) ? document.activeElement : undefined;
  const sectionOf = (element) => element.closest('section')?.ariaLabel;
  const focusedSection = focused && sectionOf(focused);
  const scrolled = new Map([...main.children].map((section) => [section.id, section.scrollLeft]));
  main.replaceChildren(...fresh.getElementById('main').childNodes);
  byId('time').replaceWith(fresh.getElementById('time'));
  for (const section of main.children) section.scrollLeft = scrolled.get(section.id) ?? 0;
  if (!focused) return;
  const links = [...main.querySelectorAll('a')].filter((link) => sectionOf(link) === focusedSection);
  const same = links.filter((link) => link.href === focused.href);
  (same.find((link) => link.text === focused.text) ?? same[0] ?? links[0])?.focus({ preventScroll: true });
}

async function tick() {
  if (byId('live').checked && !document.hidden) {
    const failure = await refresh().then(() => '', () => 'The gateway does not answer, so this is out of date.');
    if (byId('stale').textContent !== failure) byId('stale').textContent = failure;
  }
  setTimeout(tick, ${REFRESH_SECONDS * 1000});
}

byId('live').parentElement.hidden = false;
setTimeout(tick, ${REFRESH_SECONDS * 1000});
`;
