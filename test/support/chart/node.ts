// Stands in for the kubelet, kube-proxy and the cluster's DNS. It needs a network namespace of the test's own.
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { Agent, fetch } from 'undici';
import { PODS } from '#libs/kube/resources';
import { createAuthority } from '../authority.js';
import { onCleanUp, scratchFolder } from '../cleanup.js';
import { startControlPlane } from '../control-plane.js';
import { addNeighbour, administer } from '../network.js';
import { start } from '../processes.js';
import { waitFor } from '../wait.js';
import { commandOf, filesOf, type Mount, type Read, variablesOf, writeFiles } from './container.js';
import { componentOf } from './helm.js';

export const NODE_TOOLS = ['kube-controller-manager', 'mount', 'setpriv'];

const IP_FORWARD = '/proc/sys/net/ipv4/ip_forward';
const API_SERVER_IP = '10.96.0.1';
/** As long as the chart's startup probe allows: the pods all start at once. */
const START_MS = 300_000;
const READY = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const ACCOUNT_PATH = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Passes connections to a Service's address on to wherever `pick` says at that moment. */
export function forward(host: string, port: number, pick: () => net.TcpNetConnectOpts | undefined) {
  const sockets: net.Socket[] = [];
  const server = net.createServer((near) => {
    const target = pick();
    if (!target) return void near.destroy();
    const far = net.connect(target);
    sockets.push(near, far);
    near.on('error', () => far.destroy()).pipe(far);
    far.on('error', () => near.destroy()).pipe(near);
  });
  server.listen(port, host);
  onCleanUp(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
}

/** A control plane, and a node that runs the pods of one namespace, each in a network namespace of its own. */
export async function startCluster(namespace: string) {
  administer('ip', 'route', 'replace', 'local', '10.96.0.0/16', 'dev', 'lo');
  fs.writeFileSync(IP_FORWARD, '1');
  const authority = createAuthority();
  const serving = authority.issue('/CN=kubernetes', 'DNS:kubernetes.default.svc');
  const plane = await startControlPlane({
    controllers: true,
    apiServerFlags: [`--tls-sni-cert-key=${serving.certFile},${serving.keyFile}:kubernetes.default.svc`],
  });
  forward(API_SERVER_IP, 443, () => ({ host: '127.0.0.1', port: plane.port }));

  const get = (tail: string) =>
    plane.client.request({ method: 'GET', path: `/api/v1/namespaces/${namespace}/${tail}` });
  const read: Read = async (plural, name) => {
    const decode = plural === 'secrets' ? atob : String;
    const { data } = await get(`${plural}/${name}`);
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, decode(value)]));
  };
  const hostsFile = path.join(scratchFolder(), 'hosts');
  const claims = new Map<string, string>();
  const running = new Map<string, Awaited<ReturnType<typeof runPod>>>();
  const forwarded = new Set<string>();
  let subnets = 0;

  async function addPodNetwork() {
    const network = await addNeighbour(`10.244.${++subnets}`);
    network.ip(`route add default via ${network.gateway}`);
    return network;
  }

  function folderOf({ persistentVolumeClaim: claim }) {
    if (!claim) return scratchFolder();
    if (!claims.has(claim.claimName)) claims.set(claim.claimName, scratchFolder());
    return claims.get(claim.claimName);
  }

  async function accountMount(serviceAccount: string): Promise<Mount> {
    const folder = scratchFolder();
    const token = await plane.tokenFor(namespace, serviceAccount);
    writeFiles(folder, { token, namespace, 'ca.crt': fs.readFileSync(authority.caFile, 'utf8') });
    return { folder, mountPath: ACCOUNT_PATH, readOnly: true };
  }

  async function runPod(
    { metadata, spec },
    { address: ip, within }: Awaited<ReturnType<typeof addPodNetwork>>,
  ) {
    const [container] = spec.containers;
    // Such a pod's namespace plays a node, and nodes forward.
    if (spec.hostNetwork) administer(within[0], ...within.slice(1), 'sh', '-c', `echo 1 > ${IP_FORWARD}`);
    const folders = new Map<string, string>(spec.volumes.map((volume) => [volume.name, folderOf(volume)]));
    const refreshFiles = async () => {
      for (const volume of spec.volumes) writeFiles(folders.get(volume.name), await filesOf(volume, read));
    };
    await refreshFiles();
    const mounts = container.volumeMounts.map((mount) => ({ ...mount, folder: folders.get(mount.name) }));
    if (spec.automountServiceAccountToken) mounts.push(await accountMount(spec.serviceAccountName));
    const env = {
      ...(await variablesOf(container, ip, read)),
      KUBERNETES_SERVICE_HOST: 'kubernetes.default.svc',
      KUBERNETES_SERVICE_PORT: '443',
      RESOLV_MULTI: 'on',
    };
    const [program, ...args] = [...within, ...commandOf(container, env, mounts, hostsFile)];
    const portOf = (name: string) => container.ports.find((port) => port.name === name).containerPort;
    return { ...start(program, args, { env }), metadata, container, ip, portOf, refreshFiles };
  }

  const selected = (selector: object, pods) =>
    pods.filter(({ metadata }) =>
      Object.entries(selector).every(([key, value]) => metadata.labels[key] === value),
    );

  async function publishServices(pods: { metadata: object; ip: string }[]) {
    const hosts = ['127.0.0.1 localhost', `${API_SERVER_IP} kubernetes.default.svc`];
    for (const { metadata, spec } of (await get('services')).items) {
      const headless = spec.clusterIP === 'None';
      const ips = headless ? selected(spec.selector, pods).map(({ ip }) => ip) : [spec.clusterIP];
      hosts.push(...ips.map((ip: string) => `${ip} ${metadata.name}.${namespace}.svc`));
      if (headless || forwarded.has(metadata.uid)) continue;
      forwarded.add(metadata.uid);
      for (const { port, targetPort } of spec.ports) {
        forward(spec.clusterIP, port, () => {
          const [pod] = selected(spec.selector, [...running.values()]);
          return pod && { host: pod.ip, port: pod.portOf(targetPort) };
        });
      }
    }
    fs.writeFileSync(hostsFile, `${hosts.join('\n')}\n`);
  }

  /** The pods, once the controllers have made as many as the Deployments ask for. */
  const wantedPods = () =>
    waitFor(async () => {
      const deployments = await plane.client.list(await plane.resourceOf('apps/v1', 'Deployment'), {
        namespace,
      });
      const { items } = await get('pods');
      // A rolling update goes on only as pods become ready. Their probes are checked once it is over.
      for (const { metadata } of items.filter(({ status }) => status.phase === 'Pending'))
        await plane.client.mergePatch(PODS, metadata, { status: READY }, { subresource: 'status' });
      const settled = ({ metadata, spec, status }) =>
        status.observedGeneration === metadata.generation &&
        (spec.paused || (status.updatedReplicas ?? 0) === spec.replicas) &&
        selected(spec.selector.matchLabels, items).length === spec.replicas;
      return deployments.every(settled) && items;
    }, 'the pods to be made');

  // The kubelet does not verify a probe's certificate.
  const prober = new Agent({ connect: { rejectUnauthorized: false } });
  onCleanUp(() => prober.destroy());

  async function passProbes(pod: Awaited<ReturnType<typeof runPod>>) {
    const { startupProbe, livenessProbe, readinessProbe } = pod.container;
    for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe]) {
      const url = `${httpGet.scheme.toLowerCase()}://${pod.ip}:${pod.portOf(httpGet.port)}${httpGet.path}`;
      await pod.until(
        async () => {
          const reply = await fetch(url, { dispatcher: prober });
          if (!reply.ok) throw new Error(`${await reply.text()}\n${pod.output.stderr}`);
          return true;
        },
        `${pod.metadata.name} passed ${httpGet.path}`,
        START_MS,
      );
    }
  }

  /** Stops the pods that are gone, starts the new ones, updates mounted files, and waits until all are ready. */
  async function sync() {
    const wanted = await wantedPods();
    for (const [uid, pod] of running) {
      if (wanted.some(({ metadata }) => metadata.uid === uid)) await pod.refreshFiles();
      else await pod.stop().then(() => running.delete(uid));
    }
    const added = [];
    for (const pod of wanted.filter(({ metadata }) => !running.has(metadata.uid))) {
      const network = await addPodNetwork();
      added.push({ ...pod, network, ip: network.address });
    }
    await publishServices([...running.values(), ...added]);
    for (const pod of added) running.set(pod.metadata.uid, await runPod(pod, pod.network));
    for (const pod of running.values()) await passProbes(pod);
  }

  return {
    plane,
    sync,
    podsOf: (component: string) => [...running.values()].filter((pod) => componentOf(pod) === component),
    addressOf: async (service: string) => (await get(`services/${service}`)).spec.clusterIP as string,
  };
}
