import { execFileSync } from 'node:child_process';
import { findTool } from './find-tool.js';
import { isInOwnNetwork } from './netns/namespace.js';
import { start } from './processes.js';

export * from './netns/namespace.js';

/** Runs a program that changes the network, which is allowed only in a namespace of the test's own. */
export function administer(program: string, ...args: string[]) {
  if (!isInOwnNetwork) throw new Error(`${program} may run only in a network namespace of the test's own.`);
  return execFileSync(findTool(program), args, { encoding: 'utf8', stdio: 'pipe' });
}

/** Makes every address in 10.244.0.0/16 local, for pods: an API server refuses loopback endpoints. */
export function addPodNetwork() {
  administer('ip', 'route', 'replace', 'local', '10.244.0.0/16', 'dev', 'lo');
}

/** Makes the cluster IPs of a test's control plane local, so that a server can stand in for the node's proxy. */
export function addServiceNetwork() {
  administer('ip', 'route', 'replace', 'local', '10.96.0.0/16', 'dev', 'lo');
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
