import { type BundlePart, bundleParts, isBundle, placeOf } from './bundle.js';
import { decodeText } from './decode.js';
import { Document } from './document.js';
import { type Budget, budgetFor, LIMITS, MIB } from './limits.js';
import { Locator } from './locator.js';
import { parseLongList } from './long-list.js';
import { Manifest, objectsIn } from './manifest.js';
import { type Passage, splitPassages } from './passages.js';
import { checkEach, checkInSlices, type ManifestError, overLimit } from './problems.js';
import { ValueBuilder } from './yaml/builder.js';

export interface Source {
  /** What errors call it. */
  readonly file: string;
  readonly content: string | Uint8Array;
}

export interface ManifestOptions {
  /** For the objects that name none. An object that names another is refused, as by `kubectl -n`. */
  readonly namespace?: string | undefined;
}

export function tooManyBytes(file: string): ManifestError {
  return overLimit({
    file,
    text: `makes the input larger than ${LIMITS.bytes / MIB} MiB. Send it in several parts.`,
  });
}

/** Every document, field and list entry needs one of these marks, so counting them bounds what parsing will build. */
function countEntries(text: string, most: number): number {
  const mark = /[,[{]|[-:?.]\s/g;
  let count = 0;
  while (count <= most && mark.test(text)) count++;
  return count;
}

/** Decodes the sources, and refuses them before any is parsed if together they are over a limit. */
function admit(sources: readonly Source[]): { texts: Passage[]; budget: Budget } {
  let bytes = 0;
  let entries = 0;
  const texts = sources.map(({ file, content }) => {
    bytes += Buffer.byteLength(content);
    if (bytes > LIMITS.bytes) throw tooManyBytes(file);
    const text = decodeText(content, file);
    entries += countEntries(text, LIMITS.entries - entries);
    if (entries <= LIMITS.entries) return { file, line: 1, text };
    const most = LIMITS.entries.toLocaleString('en');
    throw overLimit({
      file,
      text: `brings the input to more than ${most} fields and list entries. Send it in several parts.`,
    });
  });
  return { texts, budget: budgetFor(bytes) };
}

function documentsIn(passage: Passage, budget: Budget): Document[] {
  const locator = new Locator(passage);
  return new ValueBuilder(passage, budget)
    .documents()
    .flatMap(({ value }, index) => (value === null ? [] : [new Document(value, { locator, path: [index] })]));
}

function* partsOf(texts: readonly Passage[], { namespace }: ManifestOptions): Generator<BundlePart> {
  for (const text of texts) {
    if (isBundle(text.text)) yield* bundleParts(text);
    else for (const passage of splitPassages(text)) yield { passage, namespace };
  }
}

/** Counts the documents before any is parsed. */
function countedParts(parts: Iterable<BundlePart>): BundlePart[] {
  const counted: BundlePart[] = [];
  for (const part of parts) {
    if (counted.push(part) <= LIMITS.documents) continue;
    const text = `brings the input to more than ${LIMITS.documents.toLocaleString('en')} documents. Send it in several parts.`;
    throw overLimit({ file: part.passage.file, text });
  }
  return counted;
}

/** Any YAML or JSON, such as a configuration file. Empty documents are left out. Throws a ManifestError. */
export function parseDocuments(content: Source['content'], file: string): Document[] {
  const { texts, budget } = admit([{ file, content }]);
  return checkEach(countedParts(partsOf(texts, {})), ({ passage }) => documentsIn(passage, budget)).flat();
}

function chosenIn(documents: readonly Document[], { objects }: BundlePart): Document[] {
  return documents.flatMap(objectsIn).filter((object) => objects?.has(placeOf(object)) ?? true);
}

function manifestsIn(part: BundlePart, budget: Budget): Manifest[] {
  const chosen = chosenIn(documentsIn(part.passage, budget), part);
  return checkEach(chosen, (object) => new Manifest(object, part.namespace));
}

type Task = (() => Manifest[]) | undefined;

/** The work of `manifestsIn` as short tasks, among which are pauses in the parsing of a long list. */
function* tasksFor(parts: readonly BundlePart[], budget: Budget): Generator<Task, void> {
  for (const part of parts) {
    const list = yield* parseLongList(part.passage, budget);
    if (list === undefined) yield () => manifestsIn(part, budget);
    else {
      const document = new Document(list, { locator: new Locator(part.passage), path: [0] });
      for (const object of chosenIn([document], part)) yield () => [new Manifest(object, part.namespace)];
    }
  }
}

export function parseSources(sources: readonly Source[], options: ManifestOptions = {}): Manifest[] {
  const { texts, budget } = admit(sources);
  return checkEach(countedParts(partsOf(texts, options)), (part) => manifestsIn(part, budget)).flat();
}

/** The Kubernetes objects in YAML, JSON or the text of `bundleManifests`, with lists opened. Throws a ManifestError. */
export function parseManifests(
  content: Source['content'],
  file = 'manifests',
  options?: ManifestOptions,
): Manifest[] {
  return parseSources([{ file, content }], options);
}

/** `parseManifests` for a service: the event loop turns between documents, and within a long list. */
export async function parseManifestsInSlices(
  content: Source['content'],
  file = 'manifests',
  options: ManifestOptions = {},
): Promise<Manifest[]> {
  const { texts, budget } = admit([{ file, content }]);
  const parts = countedParts(partsOf(texts, options));
  return (await checkInSlices(tasksFor(parts, budget), (task) => task?.() ?? [])).flat();
}
