// Real processes, which send their spans to a receiver on loopback.
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from '@jest/globals';
import { connectPorts } from '#libs/contracts/ports';
import { PODS } from '#libs/kube/resources';
import { startCluster } from '#services/port-allocator/src/testing/cluster';
import { aPod } from '#services/port-allocator/src/testing/pods';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { aCaller, startOtlpReceiver } from '#test/otlp-receiver';
import { freePorts } from '#test/ports';
import { serve } from '#test/processes';
import { describeWithTools } from '#test/tools';
import { waitFor } from '#test/wait';

const ALLOCATE = 'fleetport.ports.v1.PortAllocatorService/Allocate';

async function startAllocator(env: object, options = {}) {
  const service = await serve('port-allocator', [], { env });
  const client = connectPorts(service.grpcAddress, options);
  onCleanUp(() => client.close());
  const startPort = await freePorts(20);
  const items = [{ name: 'item', loadBalancerIds: ['local:127.0.0.1'], startPort, endPort: startPort + 20 }];
  await client.applyPool({ pool: { name: 'pool', items } });
  const allocate = (name: string, { traceparent = undefined } = {}, pool = 'pool') =>
    client.allocate({ name, ports: [{ pool, protocol: 'PROTOCOL_TCP', targetPort: 7000 }] }, { traceparent });
  const logs = () =>
    service.output.stderr
      .split('\n')
      .filter((line) => line.startsWith('{'))
      .map((line) => JSON.parse(line));
  return { ...service, allocate, logs };
}

test('each of many calls has its own trace, which leads to its commit and is named in its log line', async () => {
  const receiver = await startOtlpReceiver();
  const allocator = await startAllocator(receiver.env);
  const callers = Array.from({ length: 20 }, () => aCaller());
  await Promise.all(callers.map((caller, at) => allocator.allocate(`match-${at}`, caller)));
  await allocator.stop();

  const commits = new Set();
  for (const [at, caller] of callers.entries()) {
    const call = await receiver.childOf(caller, ALLOCATE);
    expect(call).toMatchObject({ service: 'port-allocator', traceId: caller.traceId, failed: false });
    const write = await receiver.childOf(call, 'store write');
    const commit = receiver.spans().find(({ id }) => id === write.links[0]);
    expect(commit.name).toBe('store commit');
    expect([commit.parentId, ...commit.links]).toContain(write.id);
    commits.add(commit.id);
    expect(allocator.logs().find(({ name }) => name === `match-${at}`)).toMatchObject({
      trace_id: caller.traceId,
      span_id: call.id,
    });
  }
  expect(commits.size).toBeLessThan(callers.length);
  expect(allocator.logs().at(-1)).not.toHaveProperty('trace_id');
});

test("a shutdown flushes spans that follow the caller's sampling, and hold no secret or request text", async () => {
  const receiver = await startOtlpReceiver();
  const env = {
    ...receiver.env,
    OTEL_BSP_SCHEDULE_DELAY: '3600000',
    OTEL_SERVICE_NAME: 'ports',
    OTEL_EXPORTER_OTLP_HEADERS: 'x-key=secret-key',
  };
  const allocator = await startAllocator(env, { token: 'secret-token' });
  const [refused, unsampled] = [aCaller(), aCaller({ sampled: false })];
  await expect(allocator.allocate('secret-name', refused, 'secret-pool')).rejects.toThrow('secret-pool');
  await allocator.allocate('quiet', unsampled);
  await allocator.allocate('odd', { traceparent: 'secret-header' });
  expect(receiver.requests).toEqual([]);
  await allocator.stop();

  const call = await receiver.childOf(refused, ALLOCATE);
  expect(call).toMatchObject({ service: 'ports', attributes: { 'rpc.response.status_code': 'NOT_FOUND' } });
  expect((await receiver.childOf(call, 'store write')).failed).toBe(true);
  expect(
    receiver
      .spans()
      .filter(({ name }) => name === ALLOCATE)
      .map(({ parentId }) => parentId),
  ).toEqual([refused.id, undefined]);
  expect(receiver.spans().map(({ traceId }) => traceId)).not.toContain(unsampled.traceId);
  expect(receiver.requests[0]).toMatchObject({ path: '/v1/traces', headers: { 'x-key': 'secret-key' } });
  expect(receiver.requests.map(({ body }) => body).join()).not.toContain('secret');
});

test('a shutdown does not wait for a collector that never answers', async () => {
  const receiver = await startOtlpReceiver({ answers: false });
  const hour = '3600000';
  const allocator = await startAllocator({
    ...receiver.env,
    OTEL_EXPORTER_OTLP_TIMEOUT: hour,
    OTEL_BSP_EXPORT_TIMEOUT: hour,
  });
  await waitFor(() => receiver.requests.length > 0, 'an export');
  await allocator.allocate('match');
  expect((await allocator.stop()).code).toBe(0);
});

test('a collector that is down is reported, and calls still work', async () => {
  const allocator = await startAllocator({
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://me:secret@127.0.0.1:${await freePorts()}`,
    OTEL_BSP_SCHEDULE_DELAY: '20',
    OTEL_EXPORTER_OTLP_TIMEOUT: '200',
  });
  await waitFor(() => allocator.output.stderr.includes('could not send spans'), 'the warning');
  expect((await allocator.allocate('match')).name).toBe('match');
  const { code, stderr } = await allocator.stop();
  expect(code).toBe(0);
  expect(stderr).not.toContain('secret');
});

test("OpenTelemetry's SDK is loaded only if the variables ask for it", async () => {
  async function packagesLoaded(env: object) {
    // V8's coverage report names every script that a process has loaded.
    const folder = scratchFolder();
    const allocator = await startAllocator({ ...env, NODE_V8_COVERAGE: folder });
    await allocator.allocate('match', aCaller());
    await allocator.stop();
    const scripts = fs
      .readdirSync(folder)
      .flatMap((file) => JSON.parse(fs.readFileSync(path.join(folder, file), 'utf8')).result);
    return [
      ...new Set(
        scripts
          .map(({ url }) => url)
          .join()
          .match(/@opentelemetry\/[\w-]+/g),
      ),
    ];
  }
  // prom-client always loads the API package, for its exemplars.
  expect(await packagesLoaded({})).toEqual(['@opentelemetry/api']);
  expect(await packagesLoaded((await startOtlpReceiver()).env)).toContain('@opentelemetry/sdk-trace-base');
});

describeWithTools(CONTROL_PLANE_TOOLS, 'tracing on Kubernetes', () => {
  test("a pod's admission leads to its commit, and the span lacks the webhook's token", async () => {
    const [receiver, cluster] = await Promise.all([startOtlpReceiver(), startCluster()]);
    const token = 'secret0123456789abcdef';
    const tokenFile = path.join(scratchFolder(), 'token');
    fs.writeFileSync(tokenFile, token);
    await cluster.registerShippedWebhooks({ token });
    const args = [
      '--kubeconfig',
      cluster.allocatorKubeconfig,
      ...cluster.endpoint.args,
      '--webhook-token-file',
      tokenFile,
    ];
    await serve('port-allocator', args, { env: receiver.env });
    await cluster.webhooksAnswer();
    await (await cluster.namespaceNamed('games')).createPool('pool', 2);
    await waitFor(() =>
      cluster.client.create(PODS, aPod({ namespace: 'games', name: 'server' }, 'pool TCP 8000')),
    );

    const review = await waitFor(() =>
      receiver.spans().find(({ attributes }) => attributes['fleetport.admission.result'] === 'changed'),
    );
    await receiver.childOf(review, 'store write');
    expect(receiver.requests.map(({ body }) => body).join()).not.toContain(token);
  });
});
