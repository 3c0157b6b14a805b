import { generateKeyPairSync, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { systemClock } from '#libs/async';
import { readKubeconfig } from '#libs/kube/access/kubeconfig';
import { GUARD_PATH } from '#libs/kube/admission/fail-closed';
import { KubeClient } from '#libs/kube/client/client';
import { resourcesAt } from '#libs/kube/client/discovery';
import { Transport } from '#libs/kube/client/transport';
import { MUTATING_WEBHOOKS } from '#libs/kube/resources';
import { parseManifests, readManifests } from '#libs/manifests';
import { createAuthority } from './authority.js';
import { onCleanUp, scratchFolder } from './cleanup.js';
import { freePorts } from './ports.js';
import { run, start } from './processes.js';
import { waitFor } from './wait.js';

export const CONTROL_PLANE_TOOLS = ['etcd', 'kube-apiserver', 'openssl'];

const CONTROLLERS =
  'deployment,replicaset,statefulset,garbagecollector,namespace,serviceaccount,resourcequota';

interface Options {
  /** Also runs kube-controller-manager, which turns Deployments and StatefulSets into pods and collects garbage. */
  controllers?: boolean;
  apiServerFlags?: string[];
}

const flags = (values: Record<string, string | number | boolean>) =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

/** A KubeClient for any kubeconfig, closed at clean-up. */
export async function clientFor(kubeconfig: string, clock = systemClock) {
  const transport = new Transport(await readKubeconfig(kubeconfig, undefined, process.env), {
    userAgent: 'test',
    clock,
  });
  onCleanUp(() => transport.close());
  return new KubeClient(transport);
}

/** Writes a kubeconfig with one context, and gives its path. */
export function writeKubeconfig(cluster: object, user: object, namespace?: string) {
  const file = path.join(scratchFolder(), 'kubeconfig');
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
  };
  fs.writeFileSync(file, JSON.stringify(config, null, 2));
  return file;
}

/** A real etcd and kube-apiserver, with RBAC, for this test file alone. There is no kubelet and no scheduler. */
export async function startControlPlane({ controllers = false, apiServerFlags = [] }: Options = {}) {
  const folder = scratchFolder();
  const port = await freePorts(3);
  const [url, etcdUrl, peerUrl] = [
    `https://127.0.0.1:${port}`,
    `http://127.0.0.1:${port + 1}`,
    `http://127.0.0.1:${port + 2}`,
  ];
  const authority = createAuthority();
  const serving = authority.issue('/CN=loopback');
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  fs.writeFileSync(path.join(folder, 'accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  fs.writeFileSync(path.join(folder, 'tokens.csv'), `${token},admin,admin,system:masters\n`);
  const base64Of = (file: string) => fs.readFileSync(file).toString('base64');
  const cluster = { server: url, 'certificate-authority-data': base64Of(authority.caFile) };
  const kubeconfig = writeKubeconfig(cluster, { token });
  const client = await clientFor(kubeconfig);

  const launch = (program: string, args: string[]) => {
    const server = start(program, args, { cwd: folder });
    onCleanUp(() => server.stop('SIGKILL'));
    return server;
  };
  launch(
    'etcd',
    flags({
      'data-dir': 'etcd',
      'unsafe-no-fsync': true,
      'listen-client-urls': etcdUrl,
      'advertise-client-urls': etcdUrl,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
    }),
  );

  let apiServer: ReturnType<typeof start>;
  const resume = async () => {
    apiServer = launch('kube-apiserver', [
      ...flags({
        'etcd-servers': etcdUrl,
        'bind-address': '127.0.0.1',
        'advertise-address': '127.0.0.1',
        'endpoint-reconciler-type': 'none',
        'secure-port': port,
        'tls-cert-file': serving.certFile,
        'tls-private-key-file': serving.keyFile,
        'client-ca-file': authority.caFile,
        'token-auth-file': 'tokens.csv',
        'authorization-mode': 'RBAC',
        'service-account-key-file': 'accounts.key',
        'service-account-signing-key-file': 'accounts.key',
        'service-account-issuer': url,
        'service-cluster-ip-range': '10.96.0.0/16',
        // Without a kubelet and the controllers, these two would refuse pods and taint nodes.
        'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition',
        'shutdown-watch-termination-grace-period': '1s',
      }),
      ...apiServerFlags,
    ]);
    const probe = new Transport(await readKubeconfig(kubeconfig, undefined, {}), {
      userAgent: 'test',
      clock: systemClock,
    });
    await apiServer
      .until(async () => {
        await text(await probe.stream({ method: 'GET', path: '/readyz' }));
        return probe.json({ method: 'GET', path: '/api/v1/namespaces/default' });
      }, 'the API server was ready')
      .finally(() => probe.close());
  };
  const stop = (signal: NodeJS.Signals = 'SIGKILL') => apiServer.stop(signal);
  await resume();
  if (controllers) {
    launch(
      'kube-controller-manager',
      flags({
        kubeconfig,
        controllers: CONTROLLERS,
        'leader-elect': false,
        'secure-port': 0,
        'kube-api-qps': 500,
        'kube-api-burst': 1000,
      }),
    );
  }

  /** Waits for the kind to be served, since its definition may be new. */
  const resourceOf = (apiVersion: string, kind: string) =>
    waitFor(
      async () => (await resourcesAt(client, apiVersion)).find((served) => served.kind === kind),
      `${kind} to be served`,
    );

  const applyAll = async (manifests) => {
    const applied = [];
    for (const { apiVersion, kind, namespace, value } of manifests) {
      const resource = await resourceOf(apiVersion, kind);
      const metadata = { ...value.metadata, namespace: resource.namespaced ? namespace : undefined };
      applied.push(await client.apply(resource, { ...value, metadata }, { fieldManager: 'test' }));
      if (kind === 'CustomResourceDefinition') {
        await resourceOf(
          `${value.spec.group}/${value.spec.versions.find(({ served }) => served).name}`,
          value.spec.names.kind,
        );
      }
    }
    return applied;
  };
  /** Applies YAML text or objects in order, waits for new CRDs to be served, and gives what was stored. */
  const apply = (input: string | object | object[], namespace?: string) =>
    applyAll(
      parseManifests(typeof input === 'string' ? input : JSON.stringify(input), 'test', { namespace }),
    );

  /** A token that has only the roles of the service account. The account is created if it is missing. */
  const tokenFor = async (namespace: string, name: string) => {
    await apply([
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name } },
    ]);
    const tokenPath = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    return (
      await client.request<{ status: { token: string } }>({
        method: 'POST',
        path: tokenPath,
        body: { spec: {} },
      })
    ).status.token;
  };

  /** What a service needs to serve webhooks that this API server trusts. */
  const webhookEndpoint = async () => {
    const address = `127.0.0.1:${await freePorts()}`;
    return {
      address,
      args: ['--webhook-addr', address, '--webhook-cert', serving.certFile, '--webhook-key', serving.keyFile],
    };
  };

  /**
   * Applies a webhook configuration, as shipped or written by the test, with its webhooks pointed at `address`; each
   * keeps its `clientConfig.service.path`, after `pathToken` unless it is a guard. The API server takes a moment to call
   * it: wait for a dry run to show that.
   */
  const registerWebhooks = (configuration, address: string, pathToken?: string) => {
    const withToken = (servedAt: string) =>
      pathToken && servedAt !== GUARD_PATH ? `/${pathToken}${servedAt}` : servedAt;
    const webhooks = configuration.webhooks.map(({ clientConfig, ...webhook }) => ({
      admissionReviewVersions: ['v1'],
      sideEffects: 'NoneOnDryRun',
      ...webhook,
      clientConfig: {
        url: `https://${address}${withToken(clientConfig.service.path)}`,
        caBundle: base64Of(authority.caFile),
      },
    }));
    return apply({
      apiVersion: MUTATING_WEBHOOKS.apiVersion,
      kind: MUTATING_WEBHOOKS.kind,
      ...configuration,
      webhooks,
    });
  };

  return {
    url,
    port,
    etcdUrl,
    /** The kubeconfig, the token and the client are the administrator's. */
    kubeconfig,
    token,
    client,
    /** Signs the API server's certificate, and the client certificates that it accepts. */
    authority,
    /** The `cluster` entry of a kubeconfig. */
    cluster,
    resourceOf,
    apply,
    applyFiles: async (...paths: string[]) => applyAll(await readManifests(paths)),
    tokenFor,
    kubeconfigFor: async (namespace: string, serviceAccount: string) =>
      writeKubeconfig(cluster, { token: await tokenFor(namespace, serviceAccount) }, namespace),
    webhookEndpoint,
    registerWebhooks,
    /** Needs kubectl among the suite's tools. */
    kubectl: (args: string[], input?: string) =>
      run('kubectl', ['--kubeconfig', kubeconfig, '--cache-dir', folder, ...args], { input }),
    /** These act on the API server alone; etcd keeps its data. */
    stop,
    resume,
    restart: (signal?: NodeJS.Signals) => stop(signal).then(resume),
  };
}

export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;
