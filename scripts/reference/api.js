import { execFileSync } from 'node:child_process';
import { code, page, table } from './markdown.js';

// Field numbers in descriptor.proto, by which a comment says what it belongs to.
const [MESSAGES, ENUMS, SERVICES, MEMBERS] = [4, 5, 6, 2];

const shortName = (typeName) => typeName.split('.').at(-1);
const link = (typeName) =>
  typeName.startsWith('.fleetport.')
    ? `[${shortName(typeName)}](#${shortName(typeName).toLowerCase()})`
    : shortName(typeName);

function typeOf(field, message) {
  const entry = message.nestedType?.find(
    ({ name, options }) => options?.mapEntry && field.typeName?.endsWith(`.${name}`),
  );
  if (entry) return `map of ${typeOf(entry.field[1], entry)}`;
  const type = field.typeName ? link(field.typeName) : field.type.replace('TYPE_', '').toLowerCase();
  return field.label === 'LABEL_REPEATED' ? `list of ${type}` : type;
}

function sectionsOf(file, kind, definitions, headers, membersOf) {
  const comments = new Map(
    file.sourceCodeInfo.location.map(({ path, leadingComments }) => [path?.join(), leadingComments]),
  );
  const commentAt = (...path) => comments.get(path.join())?.replace(/\s+/g, ' ').trim();
  return (definitions ?? []).flatMap((definition, position) => {
    const rows = membersOf(definition).map((cells, member) => [
      ...cells,
      commentAt(kind, position, MEMBERS, member),
    ]);
    return [`### ${definition.name}`, commentAt(kind, position), table(headers, rows)];
  });
}

const services = (file) =>
  sectionsOf(file, SERVICES, file.service, ['RPC', 'Request', 'Response', 'What it does'], ({ method }) =>
    method.map(({ name, inputType, outputType, serverStreaming }) => [
      code(name),
      link(inputType),
      `${serverStreaming ? 'stream of ' : ''}${link(outputType)}`,
    ]),
  );
const messages = (file) =>
  sectionsOf(file, MESSAGES, file.messageType, ['Field', 'Type', 'Meaning'], (message) =>
    (message.field ?? []).map((field) => [code(field.jsonName), typeOf(field, message)]),
  );
const enums = (file) =>
  sectionsOf(file, ENUMS, file.enumType, ['Value', 'Meaning'], ({ value }) =>
    value.map(({ name }) => [code(name)]),
  );

/** One page for each protobuf package of ours. */
export function apiPages() {
  const built = execFileSync(
    'node_modules/.bin/buf',
    ['build', '--as-file-descriptor-set', '-o', '-#format=json'],
    { maxBuffer: 2 ** 28 },
  );
  const files = JSON.parse(built).file.filter((file) => file.package.startsWith('fleetport.'));
  return [...new Set(files.map((file) => file.package))].map((name) => {
    const own = files.filter((file) => file.package === name);
    const part = (title, sectionsIn) => {
      const sections = own.flatMap(sectionsIn);
      return sections.length > 0 ? [`## ${title}`, ...sections] : [];
    };
    const sections = [...part('Services', services), ...part('Messages', messages), ...part('Enums', enums)];
    return [`api-${name.split('.')[1]}.md`, page(name, 'proto/', sections)];
  });
}
