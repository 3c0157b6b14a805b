import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { listAll } from '#libs/contracts/client';
import { connectMetrics } from '#libs/contracts/metrics';
import { PODS, SERVICES } from '#libs/kube/resources';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS, type ControlPlane, startControlPlane } from '#test/control-plane';
import { startExporter } from '#test/exporter';
import { PROJECT_ROOT } from '#test/find-tool';
import { sampleValue, scrape } from '#test/metrics';
import { addPodNetwork } from '#test/network';
import { describeInOwnNetwork } from '#test/network-suite';
import { serve } from '#test/processes';
import { startPrometheus } from '#test/prometheus';
import { eventually, waitFor } from '#test/wait';

const annotationsOf = (values: Record<string, string>) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [`prometheus.io/${name}`, value]));

describeInOwnNetwork(
  [...CONTROL_PLANE_TOOLS, 'ip', 'prometheus-upstream'],
  'the gateway on a real API server',
  () => {
    let plane: ControlPlane;
    /** Has only the shipped role. */
    let kubeconfig: string;

    beforeAll(async () => {
      addPodNetwork();
      plane = await startControlPlane();
      kubeconfig = await plane.kubeconfigFor('fleetport', 'fleetport-metrics-gateway');
      await plane.applyFiles(path.join(PROJECT_ROOT, 'deploy/kubernetes/metrics-gateway/rbac.yaml'));
      await startExporter(({ url }, response) => response.end(`asked{url=${JSON.stringify(url)}} 1\n`), {
        host: '0.0.0.0',
        port: 9100,
      });
    });

    const addNamespace = (name: string) =>
      plane.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });

    async function addPod(
      namespace: string,
      name: string,
      podIP: string,
      annotations = {},
      phase = 'Running',
    ) {
      const containers = [
        {
          name: 'app',
          image: 'app:1',
          ports: [
            { name: 'metrics', containerPort: 9100 },
            { containerPort: 53, protocol: 'UDP' },
          ],
        },
        { name: 'sidecar', image: 'sidecar:1' },
      ];
      const metadata = {
        namespace,
        name,
        labels: { 'app.kubernetes.io/name': name },
        annotations: annotationsOf(annotations),
      };
      await plane.apply({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata,
        spec: { nodeName: 'node-1', containers },
      });
      const pod = await plane.client.get(PODS, metadata);
      const status = {
        phase,
        podIP,
        podIPs: [{ ip: podIP }],
        conditions: [{ type: 'Ready', status: 'True' }],
      };
      await plane.client.request({
        method: 'PUT',
        path: `/api/v1/namespaces/${namespace}/pods/${name}/status`,
        body: { ...pod, status },
      });
    }

    const addService = (namespace: string, name: string, pods: Record<string, string>, annotations = {}) =>
      plane.apply([
        {
          apiVersion: 'v1',
          kind: 'Service',
          metadata: { namespace, name, annotations: annotationsOf(annotations) },
          spec: { ports: [{ name: 'web', port: 80 }] },
        },
        {
          apiVersion: 'discovery.k8s.io/v1',
          kind: 'EndpointSlice',
          metadata: { namespace, name: `${name}-1`, labels: { 'kubernetes.io/service-name': name } },
          addressType: 'IPv4',
          ports: [{ name: 'web', port: 9100 }],
          endpoints: Object.entries(pods).map(([pod, address]) => ({
            addresses: [address],
            conditions: { ready: true },
            targetRef: { kind: 'Pod', namespace, name: pod },
          })),
        },
      ]);

    async function startGateway(jobs?: object[], access = kubeconfig) {
      const file = path.join(scratchFolder(), 'config.yaml');
      fs.writeFileSync(file, JSON.stringify({ scrape_configs: jobs }));
      const gateway = await serve('metrics-gateway', [
        '--kubeconfig',
        access,
        ...(jobs ? ['--config', file] : []),
      ]);
      const client = connectMetrics(gateway.grpcAddress);
      onCleanUp(() => client.close());
      await eventually(async () =>
        expect((await fetch(`http://${gateway.httpAddress}/readyz`)).status).toBe(200),
      );
      const targets = () =>
        listAll(
          (paging) => client.listTargets(paging),
          (page) => page.targets,
        );
      return { ...gateway, file, targets };
    }

    test('with no config reads the annotated pods and Services, and follows them', async () => {
      await addNamespace('shop');
      await addPod('shop', 'till', '10.244.1.1', {
        scrape: 'true',
        port: '9100',
        path: 'stats',
        param_format: 'a b',
      });
      await addPod('shop', 'plain', '10.244.1.2');
      await addPod('shop', 'done', '10.244.1.3', { scrape: 'true', port: '9100' }, 'Succeeded');
      await addPod('shop', 'mistyped', '10.244.1.4', { scrape: 'true', port: 'metrics' });
      await addService('shop', 'web', { plain: '10.244.1.2' }, { scrape: 'true' });
      await addService('shop', 'quiet', { till: '10.244.1.1' });
      const gateway = await startGateway();
      const asked = async () =>
        (await scrape(gateway.httpAddress)).match(/^asked.*namespace="shop".*/gm) ?? [];

      // It is ready only once it has listed the cluster, so the first page is whole.
      expect(await asked()).toEqual([
        'asked{job="kubernetes-pods",instance="10.244.1.1:9100",namespace="shop",node="node-1",pod="till",url="/stats?format=a+b"} 1',
        'asked{job="kubernetes-service-endpoints",instance="10.244.1.2:9100",namespace="shop",node="node-1",pod="plain",service="web",url="/metrics"} 1',
      ]);
      expect((await gateway.targets()).map(({ name, origin }) => [name, origin])).toContainEqual([
        'kubernetes-pods/10.244.1.1:9100',
        'TARGET_ORIGIN_KUBERNETES',
      ]);
      expect(gateway.output.stderr).toMatch(/pod shop\/mistyped.*prometheus.io\/port/);

      await plane.client.delete(SERVICES, { namespace: 'shop', name: 'web' });
      await plane.client.request({
        method: 'DELETE',
        path: '/api/v1/namespaces/shop/pods/till',
        query: { gracePeriodSeconds: 0 },
      });
      await addPod('shop', 'new', '10.244.1.5', { scrape: 'true', port: '9100' });
      await eventually(async () => expect(await asked()).toEqual([expect.stringContaining('pod="new"')]));
    });

    test('finds pods with the meta labels that Prometheus finds, and their endpoints, and follows an edit of its jobs', async () => {
      await Promise.all(['same', 'other'].map(addNamespace));
      await addPod('same', 'one', '10.244.2.1', { scrape: 'true' });
      await addPod('same', 'two', '10.244.2.2');
      await addPod('other', 'three', '10.244.2.3');
      await addService('same', 'web', { one: '10.244.2.1', missing: '10.244.2.9' }, { path: '/a' });
      const jobOf = (role: string, access = {}) => ({
        job_name: role,
        kubernetes_sd_configs: [
          {
            role,
            namespaces: { names: ['same'] },
            selectors: [{ role: 'pod', label: 'app.kubernetes.io/name=one' }],
            ...access,
          },
        ],
        relabel_configs: [
          { action: 'labelmap', regex: '__meta_kubernetes_(.+)' },
          // Prometheus 2 adds a default port to `instance`, and Prometheus 3 does not.
          { source_labels: ['__address__'], target_label: 'instance' },
        ],
      });
      // This Prometheus asks for a version of EndpointSlices that the API server no longer has, so it finds only pods.
      const [prometheus, gateway] = await Promise.all([
        startPrometheus([jobOf('pod', { kubeconfig_file: kubeconfig })], { program: 'prometheus-upstream' }),
        startGateway([jobOf('pod'), jobOf('endpointslice')]),
      ]);
      const labelsOf = (targets, job: string) =>
        Object.fromEntries(
          targets.filter(({ labels }) => labels.job === job).map(({ labels }) => [labels.instance, labels]),
        );
      const found = await gateway.targets();
      const theirs = await waitFor(async () => {
        const { activeTargets } = await prometheus.api('targets');
        return activeTargets.length === 3 && labelsOf(activeTargets, 'pod');
      });
      // Later releases of Prometheus have added this label.
      for (const labels of Object.values(theirs))
        labels.pod_container_image = `${labels.pod_container_name}:1`;
      expect(labelsOf(found, 'pod')).toEqual(theirs);

      const endpoints = labelsOf(found, 'endpointslice');
      expect(Object.keys(endpoints)).toEqual(['10.244.2.1:53', '10.244.2.1:9100', '10.244.2.9:9100']);
      expect(endpoints['10.244.2.1:9100']).toMatchObject({
        ...theirs['10.244.2.1:9100'],
        job: 'endpointslice',
        endpointslice_name: 'web-1',
        endpointslice_port_name: 'web',
        endpointslice_address_target_name: 'one',
        endpointslice_endpoint_conditions_ready: 'true',
        service_name: 'web',
        service_annotation_prometheus_io_path: '/a',
      });

      const job = {
        job_name: 'edited',
        kubernetes_sd_configs: [{ role: 'pod', namespaces: { names: ['other'] } }],
      };
      fs.writeFileSync(gateway.file, JSON.stringify({ scrape_configs: [job] }));
      await eventually(async () =>
        expect((await gateway.targets()).map(({ name }) => name)).toEqual([
          'edited/10.244.2.3',
          'edited/10.244.2.3:53',
          'edited/10.244.2.3:9100',
        ]),
      );
    });

    test('without its role says so, and serves its other targets', async () => {
      const jobs = [{ job_name: 'listed', static_configs: [{ targets: ['127.0.0.1:9100'] }] }];
      const gateway = await startGateway(jobs, await plane.kubeconfigFor('fleetport', 'nobody'));
      await eventually(async () => {
        const page = await scrape(gateway.httpAddress);
        expect(sampleValue(page, 'up', { job: 'listed' })).toBe(1);
        expect(
          sampleValue(page, 'fleetport_gateway_discovery_failing', { scrape_job: 'kubernetes-pods' }),
        ).toBe(1);
      });
    });
  },
);
