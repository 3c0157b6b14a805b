// What a kubelet makes of a pod's spec: files, variables and a command.
import fs from 'node:fs';
import path from 'node:path';
import { entryPointOf } from '../dockerfile.js';
import { findTool } from '../find-tool.js';
import { PREVIOUS_FLEETPORT } from '../previous-release.js';
import { FLEETPORT } from '../processes.js';

/** Gives the data of a Secret or a ConfigMap in the pod's namespace, decoded. */
export type Read = (plural: 'secrets' | 'configmaps', name: string) => Promise<Record<string, string>>;

function valueIn(data: Record<string, string>, key: string) {
  if (!(key in data))
    throw new Error(`The pod needs the key ${key}, and there are only ${Object.keys(data)}.`);
  return data[key];
}

/** Writes the files that differ, each in one step. */
export function writeFiles(folder: string, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    const file = path.join(folder, name);
    if (fs.existsSync(file) && fs.readFileSync(file, 'utf8') === text) continue;
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(`${file}.new`, text);
    fs.renameSync(`${file}.new`, file);
  }
}

export async function filesOf(volume, read: Read) {
  const files: Record<string, string> = {};
  for (const { secret, configMap } of volume.projected?.sources ?? (volume.secret ? [volume] : [])) {
    const { secretName, name = secretName, items, optional } = secret ?? configMap;
    const reading = read(secret ? 'secrets' : 'configmaps', name);
    const data = await (optional ? reading.catch(() => undefined) : reading);
    if (!data) continue;
    if (!items) Object.assign(files, data);
    for (const item of items ?? []) files[item.path] = valueIn(data, item.key);
  }
  return files;
}

export async function variablesOf({ envFrom = [], env = [] }, podIp: string, read: Read) {
  const variables: Record<string, string> = {};
  for (const { secretRef, configMapRef } of envFrom)
    Object.assign(
      variables,
      await read(secretRef ? 'secrets' : 'configmaps', (secretRef ?? configMapRef).name),
    );
  for (const { name, value, valueFrom: { secretKeyRef, fieldRef } = {} } of env) {
    if (secretKeyRef) variables[name] = valueIn(await read('secrets', secretKeyRef.name), secretKeyRef.key);
    else
      variables[name] = fieldRef
        ? valueIn({ 'status.podIP': podIp, 'spec.nodeName': 'node-1' }, fieldRef.fieldPath)
        : value;
  }
  return variables;
}

/** The image's entry point, as the Dockerfile gives it, on this build. The tag `previous` means the previous release's build. */
function programOf(image: string) {
  const [, target, tag] = /([^/:]+):([^:]+)$/.exec(image);
  return [
    process.execPath,
    tag === 'previous' ? PREVIOUS_FLEETPORT : FLEETPORT,
    ...entryPointOf(target).slice(1),
  ];
}

export interface Mount {
  folder: string;
  mountPath: string;
  readOnly?: boolean;
}

/**
 * Runs the container in a mount namespace of its own, where its volumes are at their paths, all else is read-only,
 * and it has only the capabilities that it asks for. Its user stays the test's.
 */
export function commandOf(
  { image, args, securityContext },
  variables: object,
  mounts: Mount[],
  hostsFile: string,
) {
  const readOnly = mounts.filter((mount) => mount.readOnly).map(({ mountPath }) => mountPath);
  const script = [
    'set -e',
    // Empty parents, so that no mount point is made on the real disk.
    'mount -t tmpfs none /run',
    'mount -t tmpfs none /var/lib',
    `mount --bind '${hostsFile}' /etc/hosts`,
    ...mounts.map(
      ({ folder, mountPath }) => `mkdir -p '${mountPath}'; mount --bind '${folder}' '${mountPath}'`,
    ),
    `for place in / /run /var/lib "$(stat -c %m /tmp)" ${readOnly.join(' ')}`,
    'do mount -o remount,bind,ro "$place"; done',
    'exec "$@"',
  ];
  // Kubernetes gives added capabilities to root alone.
  const added = securityContext.runAsUser === 0 ? (securityContext.capabilities.add ?? []) : [];
  const capabilities = ['-all', ...added.map((name: string) => `+${name.toLowerCase()}`)].join(',');
  return [
    ...[findTool('unshare'), '--mount', '--propagation=private', 'sh', '-c', script.join('\n'), 'container'],
    ...[findTool('setpriv'), '--no-new-privs', '--inh-caps=-all', `--bounding-set=${capabilities}`],
    ...programOf(image),
    ...args.map((arg: string) => arg.replace(/\$\((\w+)\)/g, (all, name) => variables[name] ?? all)),
  ];
}
