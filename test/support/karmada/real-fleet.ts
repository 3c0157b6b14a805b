import fs from 'node:fs';
import path from 'node:path';
import { SECRETS } from '#libs/kube/resources';
import { createAuthority } from '../authority.js';
import { scratchFolder } from '../cleanup.js';
import { startControlPlane } from '../control-plane.js';
import {
  CLUSTERS,
  clusterOf,
  DEPLOYMENTS,
  namespaceOf,
  startPolicyPlane,
  VOLUME_CLAIMS,
} from '../karmada.js';
import { freePorts } from '../ports.js';
import { start } from '../processes.js';
import { waitFor } from '../wait.js';
import { follow, repeat } from './follow.js';
import { copyOf, MEMBERS, Members } from './members.js';

const { KARMADA_BIN: programs, KARMADA_SOURCE: source } = process.env;

export const HAS_REAL_KARMADA = Boolean(programs && source);

const base64Of = (file: string) => fs.readFileSync(file).toString('base64');

/** A member's API server, with one node's worth of room, and a stand-in for its Deployment controller and kubelet. */
async function startMember(name: string, members: Members) {
  const plane = await startControlPlane({
    apiServerFlags: ['--disable-admission-plugins=StorageObjectInUseProtection'],
  });
  const room = { cpu: '640', memory: '2560Gi', pods: '5000' };
  const status = { capacity: room, allocatable: room, conditions: [{ type: 'Ready', status: 'True' }] };
  await plane.client.create(await plane.resourceOf('v1', 'Node'), {
    metadata: { name: 'node' },
    status,
  } as never);
  const report = (after, before) =>
    after ? members.put(copyOf(name, after)) : members.remove(copyOf(name, before));
  for (const resource of [SECRETS, VOLUME_CLAIMS]) await follow(plane.client, resource, report);
  const deployments = await follow(plane.client, DEPLOYMENTS, report);
  repeat(200, async () => {
    for (const deployment of deployments.values()) {
      const {
        metadata,
        spec: { replicas },
        status: { observedGeneration, readyReplicas = 0 },
      } = deployment;
      const ready = members.readyReplicasOf(copyOf(name, deployment), readyReplicas);
      if (observedGeneration === metadata.generation && ready === readyReplicas) continue;
      const counts = { replicas, updatedReplicas: replicas, readyReplicas: ready, availableReplicas: ready };
      const patch = {
        metadata: { resourceVersion: metadata.resourceVersion },
        status: { observedGeneration: metadata.generation, ...counts },
      };
      await plane.client.mergePatch(DEPLOYMENTS, metadata, patch, { subresource: 'status' });
    }
  });
  return plane;
}

/** The API server's flags for reaching Karmada's aggregated API server, which serves Cluster objects. */
function aggregationFlags() {
  const authority = createAuthority();
  const { certFile, keyFile } = authority.issue('/CN=front-proxy-client');
  return [
    `--proxy-client-cert-file=${certFile}`,
    `--proxy-client-key-file=${keyFile}`,
    `--requestheader-client-ca-file=${authority.caFile}`,
    '--requestheader-group-headers=X-Remote-Group',
    '--requestheader-username-headers=X-Remote-User',
  ];
}

/**
 * The whole of Karmada, with three member clusters in push mode. KARMADA_BIN is the folder of karmada-controller-manager,
 * karmada-scheduler, karmada-webhook and karmada-aggregated-apiserver, and KARMADA_SOURCE a checkout of the same release.
 * Karmada's own detector cannot be switched off, so for standalone mode it is told to skip every namespace.
 */
export async function startRealFleet(mode: 'standalone' | 'companion' = 'companion') {
  const crds = path.join(source, 'charts/karmada/_crds/bases');
  const crdFiles = fs
    .readdirSync(crds, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.yaml'));
  const members = new Members();
  const plane = await startPolicyPlane(
    mode,
    crdFiles.map((name) => path.join(crds, name)),
    { apiServerFlags: aggregationFlags() },
  );
  const memberPlanes = [];
  for (const name of MEMBERS) memberPlanes.push(await startMember(name, members));

  const launch = (program: string, ...args: string[]) =>
    start(path.join(programs, `karmada-${program}`), [`--kubeconfig=${plane.kubeconfig}`, ...args]);
  const quiet = async () => [
    '--metrics-bind-address=0',
    `--health-probe-bind-address=127.0.0.1:${await freePorts()}`,
  ];
  const shipped = (name: string) =>
    fs
      .readFileSync(path.join(source, 'artifacts/deploy', name), 'utf8')
      .replaceAll('{{caBundle}}', base64Of(plane.authority.caFile));
  const [port, certificates] = [await freePorts(2), scratchFolder()];
  const { certFile, keyFile } = plane.authority.issue(
    '/CN=karmada',
    'IP:127.0.0.1,DNS:karmada-aggregated-apiserver.karmada-system.svc',
  );
  fs.copyFileSync(certFile, path.join(certificates, 'tls.crt'));
  fs.copyFileSync(keyFile, path.join(certificates, 'tls.key'));
  launch(
    'aggregated-apiserver',
    ...['authentication', 'authorization'].map((use) => `--${use}-kubeconfig=${plane.kubeconfig}`),
    `--etcd-servers=${plane.etcdUrl}`,
    '--etcd-prefix=/aggregated',
    `--tls-cert-file=${certFile}`,
    `--tls-private-key-file=${keyFile}`,
    '--bind-address=127.0.0.1',
    `--secure-port=${port}`,
  );
  launch(
    'webhook',
    '--bind-address=127.0.0.1',
    `--secure-port=${port + 1}`,
    `--cert-dir=${certificates}`,
    ...(await quiet()),
  );
  await plane.apply(
    shipped('karmada-aggregated-apiserver-apiservice.yaml')
      .replace(/externalName: .*/, 'externalName: localhost')
      .replace(/^ {4}namespace: karmada-system/m, `$&\n    port: ${port}`),
  );
  await plane.apply(
    shipped('webhook-configuration.yaml')
      .replaceAll('karmada-webhook.karmada-system.svc:443', `127.0.0.1:${port + 1}`)
      .replaceAll(/timeoutSeconds: \d+/g, 'timeoutSeconds: 30'),
  );
  await plane.apply(namespaceOf('karmada-cluster'));

  /** Registers a Cluster object for one of the members' API servers. */
  const join = async (cluster, member) => {
    const { name } = cluster.metadata;
    const secretRef = { namespace: 'karmada-cluster', name };
    const data = {
      caBundle: member.cluster['certificate-authority-data'],
      token: Buffer.from(member.token).toString('base64'),
    };
    await plane.apply({ apiVersion: 'v1', kind: 'Secret', metadata: secretRef, data });
    const access = { id: name, apiEndpoint: member.url, secretRef, impersonatorSecretRef: secretRef };
    await waitFor(() => plane.apply({ ...cluster, spec: { ...cluster.spec, ...access } }));
  };
  for (const [position, name] of MEMBERS.entries()) await join(clusterOf(name), memberPlanes[position]);

  let running = [];
  const stopKarmada = () => Promise.all(running.map((program) => program.stop('SIGKILL')));
  const startKarmada = async () => {
    const fast = ['--kube-api-qps=500', '--kube-api-burst=1000', '--leader-elect=false'];
    running = [
      launch(
        'controller-manager',
        ...fast,
        '--controllers=*,-unifiedAuth',
        ...(mode === 'standalone' ? ['--skipped-propagating-namespaces=.*'] : []),
        '--feature-gates=Failover=true',
        '--enable-no-execute-taint-eviction',
        '--no-execute-taint-eviction-purge-mode=Directly',
        ...(await quiet()),
      ),
      launch('scheduler', ...fast, ...(await quiet())),
    ];
  };
  const untilClustersReady = () =>
    waitFor(
      async () =>
        (await plane.client.list(CLUSTERS)).every(
          ({ status }) => status?.apiEnablements && status.resourceSummary,
        ),
      'the clusters to be ready',
    );
  await startKarmada();
  await untilClustersReady();
  return { isReal: true, plane, members, memberPlanes, join, untilClustersReady, startKarmada, stopKarmada };
}

export type Fleet = Pick<
  Awaited<ReturnType<typeof startRealFleet>>,
  'isReal' | 'plane' | 'members' | 'startKarmada' | 'stopKarmada'
>;
