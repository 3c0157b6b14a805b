import { type Command, Option } from 'commander';
import { integerFrom, parseDurationMs, quote } from '#libs/service';
import { checked } from '../flags.js';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';

/** The flags of `get` that only some kinds have. */
export interface Filters {
  readonly pool?: string;
  readonly item?: string;
  readonly port?: number;
  readonly at?: Date;
}

/** What `get` and `delete` were asked for. */
export interface Selection {
  /** An empty list selects all objects. */
  readonly names: readonly string[];
  /** From `-n`. Without it, a list covers all namespaces and a name is looked up in `default`. */
  readonly namespace: string | undefined;
  /** From `-l`. An empty selector selects all objects. */
  readonly labelSelector: string;
  readonly filters?: Filters;
}

/** A kind of object that `get` and `delete` accept, such as `pools`. */
export interface ResourceKind {
  /** The kind's names in lower case. The first is the plural, which the help shows. */
  readonly names: readonly string[];
  /** Whether objects of this kind have labels, so that `-l` can select them. */
  readonly hasLabels?: boolean;
  readonly filters?: readonly (keyof Filters)[];
  get(session: Session, selection: Selection): Promise<void>;
  watch?(session: Session, selection: Selection): Promise<void>;
  /** If the deletion moves other objects, `details` asks for a list of those objects in place of a count. */
  delete?(session: Session, selection: Selection, dryRun: boolean, details?: boolean): Promise<void>;
}

export interface SelectionFlags {
  readonly namespace?: string;
  readonly selector?: string;
}

export function kindList(kinds: readonly ResourceKind[]): string {
  return kinds.map(({ names }) => names[0]).join(', ');
}

/** Splits `KIND` or `KIND/NAME`. The name may itself contain slashes. */
export function splitKindAndName(text: string): { kind: string; name?: string } {
  const slash = text.indexOf('/');
  return slash === -1 ? { kind: text } : { kind: text.slice(0, slash), name: text.slice(slash + 1) };
}

/** Reads `KIND NAME…` or `KIND/NAME…`, as kubectl does. */
export function select(
  kinds: readonly ResourceKind[],
  [first = '', ...rest]: readonly string[],
  { namespace, selector = '' }: SelectionFlags,
): { kind: ResourceKind; selection: Selection } {
  const kindNamed = (word: string): ResourceKind | undefined =>
    kinds.find(({ names }) => names.includes(word.toLowerCase()));
  const { kind: word, name } = splitKindAndName(first);
  const kind = kindNamed(word);
  if (!kind) {
    const hint = 'Deployments and the other objects that policies select are "resources".';
    throw usageError(`There is no kind ${quote(word)} here. Choose from: ${kindList(kinds)}. ${hint}`);
  }
  if (selector !== '' && !kind.hasLabels)
    throw usageError(`There are no labels on ${kindList([kind])}. Leave out -l.`);
  const nameIn = (text: string): string => {
    const other = splitKindAndName(text);
    if (!kindNamed(other.kind) || other.name === undefined) return text;
    if (kindNamed(other.kind) === kind) return other.name;
    throw usageError(`${quote(text)} is not one of the ${kindList([kind])}. Give one kind at a time.`);
  };
  const names = name === undefined ? rest : [name, ...rest.map(nameIn)];
  return { kind, selection: { names, namespace, labelSelector: selector } };
}

function parseTime(text: string): Date {
  const time = /^\d{4}-\d\d-\d\d[T ]\d\d:/i.test(text) ? new Date(text) : undefined;
  if (time && !Number.isNaN(time.getTime())) return time;
  try {
    return new Date(Date.now() - parseDurationMs(text.replace(/^-|\s+ago$/i, '')));
  } catch {
    throw new Error('expected a time such as 2030-01-31T14:00:00Z, or how long ago, such as 1h');
  }
}

export function addGet(program: Command, session: Session, kinds: readonly ResourceKind[]): void {
  program
    .command('get')
    .description('list objects, or show some by name')
    .argument('<kind>', kindList(kinds))
    .argument('[names...]', 'only the objects of these names')
    .option('-n, --namespace <namespace>', 'only this namespace (default: all; for a name, "default")')
    .addOption(
      new Option('-A, --all-namespaces', 'all namespaces, which is the default').conflicts('namespace'),
    )
    .option('-l, --selector <selector>', 'only objects with these labels, such as app=nginx')
    .option('-w, --watch', 'keep printing changes')
    .option('--pool <pool>', 'bindings and history: only of this pool, as NAME or NAMESPACE/NAME')
    .option('--item <item>', 'bindings and history: only of this item')
    .option(
      '--port <port>',
      'bindings and history: only of this port of a load balancer',
      checked(integerFrom(1, 65_535)),
    )
    .option('--at <time>', 'history: only the holders at this time, or this long ago', checked(parseTime))
    .action(async (word: string, names: string[], flags: SelectionFlags & Filters & { watch?: boolean }) => {
      const { kind, selection: selected } = select(kinds, [word, ...names], flags);
      const unfit = (['pool', 'item', 'port', 'at'] as const).find(
        (flag) => flag in flags && !kind.filters?.includes(flag),
      );
      if (unfit) throw usageError(`--${unfit} does not apply to ${kindList([kind])}. Leave it out.`);
      const selection = { ...selected, filters: flags };
      if (!flags.watch) return kind.get(session, selection);
      if (kind.watch) return kind.watch(session, selection);
      throw usageError(`Only these can be watched: ${kindList(kinds.filter((other) => 'watch' in other))}.`);
    });
}
