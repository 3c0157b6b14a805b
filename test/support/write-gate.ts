import fs from 'node:fs';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { CONFIG_MAPS } from '#libs/kube/resources';
import { onCleanUp } from './cleanup.js';
import type { ControlPlane } from './control-plane.js';
import { waitFor } from './wait.js';

/**
 * Lets a test hold or refuse the updates that service accounts make in one namespace, so that it can stage a race.
 * It is a validating webhook, so it sees a write that has passed its version check and is not stored yet.
 */
export async function startWriteGate(plane: ControlPlane, namespace: string) {
  const gate = {
    /** Every update that has come, in order: the admission requests. */
    seen: [],
    /** Gives false to refuse an update with a conflict. The update waits for the answer. */
    admit: (_request): boolean | Promise<boolean> => true,
    /** Holds the updates of a resource until the function that it gives is called. */
    hold(plural: string) {
      let open: () => void;
      const opened = new Promise<boolean>((resolve) => (open = () => resolve(true)));
      gate.admit = ({ resource }) => resource.resource !== plural || opened;
      return open;
    },
  };
  let isCalled = false;
  const { certFile, keyFile } = plane.authority.issue('/CN=write-gate');
  const tls = { cert: fs.readFileSync(certFile), key: fs.readFileSync(keyFile) };
  const server = https.createServer(tls, async (call, reply) => {
    const { request, ...review } = (await json(call)) as { request };
    isCalled = true;
    const isGated =
      request.operation === 'UPDATE' && request.userInfo.username.startsWith('system:serviceaccount:');
    if (isGated) gate.seen.push(request);
    const allowed = !isGated || (await gate.admit(request));
    const status = allowed ? undefined : { code: 409, reason: 'Conflict' };
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify({ ...review, response: { uid: request.uid, allowed, status } }));
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onCleanUp(() => void server.close().closeAllConnections());

  const webhook = {
    name: 'gate.example.com',
    timeoutSeconds: 30,
    clientConfig: { service: { path: '/' } },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    rules: [
      {
        operations: ['UPDATE'],
        apiGroups: ['apps', 'work.karmada.io'],
        apiVersions: ['*'],
        resources: ['*'],
      },
      { operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'] },
    ],
  };
  await plane.registerWebhooks(
    { kind: 'ValidatingWebhookConfiguration', metadata: { name: `gate-${namespace}` }, webhooks: [webhook] },
    `127.0.0.1:${(server.address() as AddressInfo).port}`,
  );
  await waitFor(async () => {
    await plane.client.create(CONFIG_MAPS, { metadata: { namespace, name: 'probe' } }, { dryRun: true });
    return isCalled;
  }, 'the API server to call the gate');
  return gate;
}
