// Routes, the pods behind them, and their clients.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import type { TLSSocket } from 'node:tls';
import { onCleanUp, scratchFolder } from './cleanup.js';
import { startControlPlane } from './control-plane.js';
import { PROJECT_ROOT } from './find-tool.js';
import { sampleValue, scrape } from './metrics.js';
import { addPodNetwork } from './network.js';
import { freePorts } from './ports.js';
import { serve } from './processes.js';
import { waitFor } from './wait.js';

export const ROUTES = {
  apiVersion: 'route.openshift.io/v1',
  kind: 'Route',
  plural: 'routes',
  namespaced: true,
};
export const POD_PORT = 8080;

/** For the host `NAME.test` and the Service `web`, unless `spec` says otherwise. */
export function aRoute(name: string, spec: object = {}, metadata: object = {}) {
  return {
    apiVersion: ROUTES.apiVersion,
    kind: 'Route',
    metadata: { namespace: 'default', name, ...metadata },
    spec: { host: `${name}.test`, to: { kind: 'Service', name: 'web' }, ...spec },
  };
}

export function aSlice(
  service: string,
  pods: { ip: string; name?: string; ready?: boolean; terminating?: boolean }[],
  { namespace = 'default', ...port } = {},
) {
  return {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { namespace, name: service, labels: { 'kubernetes.io/service-name': service } },
    addressType: pods[0]?.ip.includes(':') ? 'IPv6' : 'IPv4',
    ports: [{ name: 'http', port: POD_PORT, ...port }],
    endpoints: pods.map(({ ip, name, ready, terminating }) => ({
      addresses: [ip],
      conditions: terminating ? { ready: false, serving: true, terminating } : { ready },
      targetRef: name && { kind: 'Pod', name },
    })),
  };
}

export const aNamespace = (name: string, labels?: object) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels },
});

export function aTlsSecret(name: string, { certificate, key }) {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name },
    stringData: { 'tls.crt': certificate, 'tls.key': key },
  };
}

/** Lets the router read one Secret of the default namespace. */
export function aGrantOf(name: string) {
  const [apiGroup, metadata] = ['rbac.authorization.k8s.io', { name }];
  const rules = [
    { apiGroups: [''], resources: ['secrets'], resourceNames: [name], verbs: ['get', 'list', 'watch'] },
  ];
  const subjects = [{ kind: 'ServiceAccount', name: 'fleetport-router', namespace: 'fleetport' }];
  return [
    { apiVersion: `${apiGroup}/v1`, kind: 'Role', metadata, rules },
    {
      apiVersion: `${apiGroup}/v1`,
      kind: 'RoleBinding',
      metadata,
      roleRef: { apiGroup, kind: 'Role', name },
      subjects,
    },
  ];
}

/** Ages are in whole seconds, so this waits until a new object would be younger than the stored one. */
export function outlive({ metadata }) {
  return waitFor(() => Date.now() > Date.parse(metadata.creationTimestamp) + 1000, 'a second to pass');
}

/** Writes the built-in template with some edits, and gives the file. */
export function customTemplate(edit: (text: string) => string) {
  const file = path.join(scratchFolder(), 'custom.eta');
  fs.writeFileSync(
    file,
    edit(fs.readFileSync(path.join(PROJECT_ROOT, 'services/router/templates/haproxy.cfg.eta'), 'utf8')),
  );
  return file;
}

/** The PEM texts of what an authority issued. */
export function pemOf({ certFile, keyFile }) {
  return { certificate: fs.readFileSync(certFile, 'utf8'), key: fs.readFileSync(keyFile, 'utf8') };
}

let podCount = 0;

/** Answers with its name and the request, as JSON; at `/hang` only once `release` is called. After an upgrade it echoes. */
export async function startPod(
  name: string,
  { tls = undefined, createServer = undefined, ip = `10.244.0.${++podCount}`, port = POD_PORT } = {},
) {
  const pod = { name, ip, served: 0, connections: 0 };
  const hanging = [];
  const answer = ({ url, method, headers, rawHeaders, httpVersion }, response) => {
    if (url === '/hang') return void hanging.push(response);
    pod.served++;
    response.setHeader('x-pod', name);
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ pod: name, url, method, headers, rawHeaders, httpVersion }));
  };
  const release = () => hanging.splice(0).forEach((response) => response.end(JSON.stringify({ pod: name })));
  const server = tls
    ? https.createServer({ cert: tls.certificate, key: tls.key }, answer)
    : (createServer ?? http.createServer)(answer);
  const sockets = new Set();
  server.keepAliveTimeout = 0;
  server.on('connection', (socket) => {
    pod.connections++;
    sockets.add(socket.on('close', () => sockets.delete(socket)));
  });
  server.on('upgrade', (_request, socket) => {
    socket.on('error', () => undefined).write(SWITCHING);
    socket.pipe(socket);
  });
  await once(server.listen(port, ip), 'listening');
  const stop = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onCleanUp(stop);
  return Object.assign(pod, { stop, hanging, release });
}

// The sample handshake of RFC 6455.
const WEBSOCKET = {
  connection: 'Upgrade',
  upgrade: 'websocket',
  'sec-websocket-version': '13',
  'sec-websocket-key': 'dGhlIHNhbXBsZSBub25jZQ==',
};
const SWITCHING =
  'HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n';

/** A control plane that has our CRD and RBAC, in a network with room for pods. */
export async function startRouteCluster(options?) {
  addPodNetwork();
  const cluster = await startControlPlane(options);
  const kubeconfig = await cluster.kubeconfigFor('fleetport', 'fleetport-router');
  await cluster.applyFiles(
    ...['deploy/crds/routes.yaml', 'deploy/kubernetes/router/rbac.yaml'].map((file) =>
      path.join(PROJECT_ROOT, file),
    ),
  );
  const get = (name: string, namespace = 'default') => cluster.client.get(ROUTES, { namespace, name });
  /** Waits until a router has given a Route the reason, or has admitted it, and gives its entry. */
  const verdict = (name: string, reason?: string, { namespace = 'default', router = 'public' } = {}) =>
    waitFor(
      async () => {
        const { status } = await get(name, namespace);
        const entry = status?.ingress.find(({ routerName }) => routerName === router);
        if (!entry || entry.conditions[0].reason !== reason) throw new Error(JSON.stringify(status));
        return entry;
      },
      `the Route ${name} to be ${reason ?? 'admitted'}`,
    );
  const admit = async (...objects) => {
    await cluster.apply(objects);
    for (const { kind, metadata } of objects)
      if (kind === 'Route') await verdict(metadata.name, undefined, metadata);
  };
  const remove = (name: string, namespace = 'default') => cluster.client.delete(ROUTES, { namespace, name });
  return { ...cluster, routerKubeconfig: kubeconfig, get, verdict, admit, remove };
}

/** A real router under the shipped RBAC, which reloads and reads HAProxy as often as asked. */
export async function startRouter(cluster, args: string[] = [], { env = {}, waitUntilReady = true } = {}) {
  const httpPort = await freePorts(2);
  const httpsPort = httpPort + 1;
  const listen = ['--listen-http', `127.0.0.1:${httpPort}`, '--listen-https', `127.0.0.1:${httpsPort}`];
  const router = await serve('router', ['--kubeconfig', cluster.routerKubeconfig, ...listen, ...args], {
    env: {
      RELOAD_INTERVAL: '0s',
      ROUTER_METRICS_HAPROXY_BASE_SCRAPE_INTERVAL: '0s',
      ROUTER_MAX_CONNECTIONS: '2000',
      ROUTER_GRACEFUL_SHUTDOWN_DELAY: '0s',
      FLEETPORT_SHUTDOWN_GRACE: '200ms',
      ...env,
    },
  });
  const isReady = async () => (await fetch(`http://${router.httpAddress}/healthz/ready`)).ok;
  if (waitUntilReady) await router.until(isReady, 'the router was ready');

  const open = (url: string, { headers = {}, ...options } = {}) => {
    const [, scheme, host, urlPath] = /^(https?):\/\/([^/]+)(.*)$/.exec(url);
    const [client, port] = scheme === 'https' ? [https, httpsPort] : [http, httpPort];
    const target = {
      host: '127.0.0.1',
      port,
      path: urlPath || '/',
      servername: host,
      agent: false,
      rejectUnauthorized: false,
    };
    return client.get({ ...target, headers: { host, ...headers }, ...options });
  };
  /** `pod`, `url` and `received` are what the pod saw, if one answered. */
  const request = async (url: string, options?: object) => {
    const [response] = await once(open(url, options), 'response');
    const subject = (response.socket as TLSSocket).getPeerCertificate?.().subject?.CN;
    const body = await text(response);
    const { headers: received, ...seen } = body.startsWith('{') ? JSON.parse(body) : {};
    return { status: response.statusCode, headers: response.headers, body, subject, received, ...seen };
  };
  /** Opens a connection with one request. Gives a function that sends further requests on that same connection. */
  const keepConnection = async (url: string) => {
    const agent = new (url.startsWith('https') ? https : http).Agent({ keepAlive: true, maxSockets: 1 });
    onCleanUp(() => agent.destroy());
    await request(url, { agent });
    agent.createConnection = () => {
      throw new Error('The router closed the connection.');
    };
    return (options?: object) => request(url, { ...options, agent });
  };
  const webSocket = async (url: string) => {
    const [, socket] = await once(open(url, { headers: WEBSOCKET }), 'upgrade');
    onCleanUp(() => socket.destroy());
    const closed = new Promise((resolve) => socket.on('error', () => undefined).on('close', resolve));
    const echo = async (message: string) =>
      String((await Promise.all([once(socket, 'data'), socket.write(message)]))[0][0]);
    return { echo, closed, close: () => socket.destroy() };
  };
  const metric = async (name: string, labels?: Record<string, string>) =>
    sampleValue(await scrape(router.httpAddress), name, labels);
  const reloads = () => metric('template_router_reload_seconds_count');
  return { ...router, httpPort, httpsPort, isReady, request, keepConnection, webSocket, metric, reloads };
}
