import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { findTool } from './find-tool.js';
import { start } from './processes.js';

const MARK = 'INSIDE_TEST_NETWORK';

export const NAMESPACE_ADVICE = 'Run it as root, or allow unprivileged user namespaces.';

/** Whether this process runs in a network namespace that `inOwnNetwork` made. */
export const isInOwnNetwork =
  MARK in process.env && process.env[MARK] === fs.readlinkSync('/proc/self/ns/net', 'utf8');

/** The command that runs a program in a new network namespace, with its loopback up; undefined if none can be made. */
export function inOwnNetwork(program: string[]) {
  const [unshare, ip] = [findTool('unshare'), findTool('ip')];
  if (!unshare || !ip) return undefined;
  const flags = process.getuid() === 0 ? '-n' : '-rn';
  if (spawnSync(unshare, [flags, ip, 'link', 'set', 'lo', 'up']).status !== 0) return undefined;
  const script = `"$0" link set lo up && export ${MARK}="$(readlink /proc/self/ns/net)" && exec "$@"`;
  return [unshare, flags, 'sh', '-c', script, ip, ...program];
}

/** Runs a program that changes the network, which is allowed only in a namespace of the test's own. */
export function administer(program: string, ...args: string[]) {
  if (!isInOwnNetwork) throw new Error(`${program} may run only in a network namespace of the test's own.`);
  return execFileSync(findTool(program), args, { encoding: 'utf8', stdio: 'pipe' });
}

/** Makes every address in 10.244.0.0/16 local, for pods: an API server refuses loopback endpoints. */
export function addPodNetwork() {
  administer('ip', 'route', 'add', 'local', '10.244.0.0/16', 'dev', 'lo');
}

/** Another namespace, joined to this one by a cable: this end is `SUBNET.1`, and that end `SUBNET.2`. */
export async function addNeighbour(subnet: string) {
  const holder = start('unshare', ['-n', 'sh', '-c', 'echo made; exec sleep infinity']);
  await holder.until(() => holder.output.stdout !== '', 'the namespace was made');
  const pid = String(holder.child.pid);
  const within = ['-t', pid, '-n'];
  const ip = (line: string) => administer('nsenter', ...within, findTool('ip'), ...line.split(' '));
  administer('ip', ...`link add to${pid} type veth peer name eth0 netns ${pid}`.split(' '));
  administer('ip', 'address', 'add', `${subnet}.1/24`, 'dev', `to${pid}`);
  administer('ip', 'link', 'set', `to${pid}`, 'up');
  for (const line of ['link set lo up', `address add ${subnet}.2/24 dev eth0`, 'link set eth0 up']) ip(line);
  return {
    address: `${subnet}.2`,
    gateway: `${subnet}.1`,
    ip,
    /** The command that runs a program there. */
    within: ['nsenter', ...within],
    /** Runs JavaScript there. */
    node: (script: string) => start('nsenter', [...within, process.execPath, '-e', script]),
  };
}
