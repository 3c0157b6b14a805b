import { onCleanUp } from './cleanup.js';
import type { ControlPlane } from './control-plane.js';
import { addPodNetwork, administer } from './network.js';
import { freePorts } from './ports.js';
import { start } from './processes.js';

export const KUBE_PROXY_TOOLS = ['kube-proxy', 'nft', 'ip'];
export const NODE = 'node-1';
const NODE_IP = '10.244.255.1';

/**
 * The real kube-proxy, with the test's own network namespace as its node. Pods' addresses are local, and so is
 * 192.0.2.0/24, which is for load balancers.
 */
export async function startKubeProxy(plane: ControlPlane) {
  addPodNetwork();
  administer('ip', 'route', 'add', 'local', '192.0.2.0/24', 'dev', 'lo');
  // kube-proxy masquerades a load balancer's traffic, for which the interface needs an address.
  administer('ip', 'address', 'add', `${NODE_IP}/32`, 'dev', 'lo');
  await plane.apply({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: NODE },
    status: { addresses: [{ type: 'InternalIP', address: NODE_IP }] },
  });
  const health = `127.0.0.1:${await freePorts()}`;
  const proxy = start('kube-proxy', [
    `--kubeconfig=${plane.kubeconfig}`,
    `--hostname-override=${NODE}`,
    '--proxy-mode=nftables',
    `--healthz-bind-address=${health}`,
    `--metrics-bind-address=127.0.0.1:${await freePorts()}`,
    // These keep it from changing settings of the whole machine.
    '--conntrack-max-per-core=0',
    '--conntrack-tcp-timeout-established=0',
    '--conntrack-tcp-timeout-close-wait=0',
    '--oom-score-adj=0',
  ]);
  onCleanUp(() => proxy.stop('SIGKILL'));
  await proxy.until(
    () => administer('nft', 'list', 'tables').includes('ip kube-proxy'),
    'it had made its table',
  );
}
