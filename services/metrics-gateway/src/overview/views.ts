import type { ListBindingsRequest, ListBindingsResponse } from '#libs/contracts/ports';
import {
  bindingsSectionOf,
  describeTroubles,
  type Overview,
  poolDetailsOf,
  qualifiedName,
  rolloutDetailsOf,
  type Section,
  sectionsOf,
  type ServiceReply,
  troublesOf,
} from '#libs/overview';
import { escapeHtml, formHtml, hrefOf, linkHtml } from './markup.js';
import type { Collected } from './overview-collector.js';
import { pagedSectionHtml, sectionHtml } from './section-html.js';

const BINDINGS_PER_PAGE = 50;
const SERVICES = {
  join: 'federation-join',
  pools: 'port-allocator',
  propagation: 'policy-detector',
} as const;

export interface View {
  /** Empty for the overview itself. */
  readonly title: string;
  /** HTML that a refresh leaves alone, so that typing is not lost. */
  readonly form: string;
  /** HTML that a refresh replaces. */
  readonly main: string;
}

const noteHtml = (text: string): string => `<p>${escapeHtml(text)}</p>`;

function troublesHtml(sections: readonly Section[], unasked: number): string {
  const items = sections.flatMap((section) => {
    const text = describeTroubles(section);
    if (text === '') return [];
    const tone = troublesOf(section).problems > 0 ? 'bad' : 'warning';
    return `<li>${linkHtml(hrefOf(undefined, {}, section.id), section.title)}: <span class="${tone}">${text}</span></li>`;
  });
  const pending = unasked > 0 ? noteHtml(`Still asking ${unasked} targets.`) : '';
  const list = items.length > 0 ? `<ul>${items.join('')}</ul>` : '';
  return `<section aria-label="Problems"><h2>Problems</h2>${list + pending || '<p class="good">There are none.</p>'}</section>`;
}

/** A service that no target answers as may simply not be installed, so it is no problem. */
function absentHtml(collected: Collected): string {
  const absent = (['join', 'pools', 'propagation'] as const).filter((key) => collected[key].length === 0);
  if (absent.length === 0 || collected.unasked > 0) return '';
  const names = absent.map((key) => SERVICES[key]).join(' or ');
  return noteHtml(`No target answers as ${names}. To see a service here, add it as a grpc:// target.`);
}

export function homeView(collected: Collected, query: URLSearchParams): View {
  const sections = sectionsOf(collected);
  const tables =
    sections.map((section) => sectionHtml(section, query)).join('') || noteHtml('No row matches.');
  return {
    title: '',
    form: formHtml(query, [], 'q', 'Search', 'type="search"'),
    main: troublesHtml(sections, collected.unasked) + tables + absentHtml(collected),
  };
}

function repliesFrom<Data>(
  replies: readonly ServiceReply<Data>[],
  query: URLSearchParams,
): ServiceReply<Data>[] {
  return replies.filter(({ source }) => source === query.get('source'));
}

/** The first table names the object, so a first table with nothing in it means that there is no such object. */
function detailsHtml(sections: readonly Section[], query: URLSearchParams, kind: string): string {
  const [first] = sections;
  if (!first || first.rows.length + first.failures.length === 0) return noteHtml(`There is no such ${kind}.`);
  return sections.map((section) => sectionHtml(section, query)).join('');
}

export function rolloutView({ propagation }: Overview, query: URLSearchParams): View {
  const policy = query.get('rollout') ?? '';
  const sections = rolloutDetailsOf(repliesFrom(propagation, query), policy);
  return { title: `Rollout of ${policy}`, form: '', main: detailsHtml(sections, query, 'rollout') };
}

/** 0 if the query names no port, and undefined if what it names is not one. */
function portIn(query: URLSearchParams): number | undefined {
  const text = query.get('port')?.trim() ?? '';
  if (text === '') return 0;
  return /^[1-9]\d{0,4}$/.test(text) && Number(text) <= 65_535 ? Number(text) : undefined;
}

/** Undefined if the query names no pool that is known, or a port that is not valid. */
export function bindingsRequestOf(
  { pools }: Overview,
  query: URLSearchParams,
): Partial<ListBindingsRequest> | undefined {
  const item = repliesFrom(pools, query)
    .flatMap((reply) => ('data' in reply ? reply.data.items : []))
    .find(({ namespace, pool }) => qualifiedName({ namespace, name: pool }) === query.get('pool'));
  const port = portIn(query);
  if (!item || port === undefined) return undefined;
  const paging = { pageSize: BINDINGS_PER_PAGE, pageToken: query.get('after') ?? '' };
  return { poolNamespace: item.namespace, pool: item.pool, port, ...paging };
}

function bindingsHtml(reply: ServiceReply<ListBindingsResponse>, query: URLSearchParams): string {
  const bindings = 'data' in reply ? { source: reply.source, data: reply.data.bindings } : reply;
  const next = 'data' in reply ? reply.data.nextPageToken : '';
  const links = [
    ...(query.has('after') ? [linkHtml(hrefOf(query, { after: '' }, 'bindings'), 'First')] : []),
    ...(next === '' ? [] : [linkHtml(hrefOf(query, { after: next }, 'bindings'), 'Next')]),
  ];
  return bindingsSectionOf(bindings, query.get('pool') ?? '', portIn(query) ?? 0)
    .map((section) => pagedSectionHtml(section, query, links))
    .join('');
}

export function poolView(
  { pools }: Overview,
  query: URLSearchParams,
  bindings: ServiceReply<ListBindingsResponse> | undefined,
): View {
  const pool = query.get('pool') ?? '';
  const complaint =
    portIn(query) === undefined ? '<p class="bad">A port is a number from 1 to 65535.</p>' : '';
  const usage = detailsHtml(poolDetailsOf(repliesFrom(pools, query), pool), query, 'pool');
  return {
    title: `Pool ${pool}`,
    form: formHtml(query, ['pool', 'source'], 'port', 'Port', 'type="number" min="1" max="65535"'),
    main: complaint + usage + (bindings ? bindingsHtml(bindings, query) : ''),
  };
}
