import fs from 'node:fs';
import path from 'node:path';
import { expect, it } from '@jest/globals';
import { load } from 'js-yaml';
import { connectFederation } from '#libs/contracts/federation';
import { service } from '#services/federation-join/src/definition';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { startExporter } from '#test/exporter';
import { PROJECT_ROOT } from '#test/find-tool';
import { startInProcess } from '#test/in-process';
import { ManualClock } from '#test/manual-clock';
import { sampleValue, scrape } from '#test/metrics';
import { startNeuVector } from '#test/neuvector';
import { waitFor } from '#test/wait';

const STORE_IDS = Array.from({ length: 50 }, (_, i) => `store-${String(i).padStart(4, '0')}`);
const STEP_MINUTES = 5;
const SHIPPED = load(
  fs.readFileSync(path.join(PROJECT_ROOT, 'deploy/kubernetes/federation-join/configmap.yaml'), 'utf8'),
).data;

/** A store's controller, and its federation-join with the shipped settings, a mounted Secret and a mounted certificate. */
async function startStore(storeId: string, primary, tokenUrl: string) {
  const clock = new ManualClock();
  const controller = await startNeuVector({ clock });
  controller.federation.primary = primary;
  const mounts = scratchFolder();
  const mount = (name: string, content: string | Buffer) =>
    fs.writeFileSync(path.join(mounts, name), content);
  mount('CTRL_PASSWORD', 'admin');
  mount('JOIN_TOKEN_URL', tokenUrl);
  mount('controller.pem', fs.readFileSync(controller.certFile));
  const env = {
    ...SHIPPED,
    CTRL_API_SERVICE: controller.address,
    CTRL_CERT_FILE: path.join(mounts, 'controller.pem'),
    CREDENTIALS_DIR: mounts,
    PAAS_STORE_ID: storeId,
    EXPORTER_METRICS: 'summary',
  };
  const { httpAddress } = await startInProcess(service, { clock, env });
  return { clock, controller, mount, page: () => scrape(httpAddress) };
}

/** The primary's federation-join, which lists the stores that are not connected. */
async function startHeadquarters(clock: ManualClock) {
  const controller = await startNeuVector({ clock });
  controller.federation.role = 'master';
  const EXPECTED_STORES_FILE = path.join(scratchFolder(), 'stores');
  fs.writeFileSync(EXPECTED_STORES_FILE, STORE_IDS.join('\n'));
  const env = { CTRL_API_SERVICE: controller.address, EXPECTED_STORES_FILE };
  const client = connectFederation((await startInProcess(service, { env })).grpcAddress);
  onCleanUp(client.close);
  return { federation: controller.federation, client };
}

it("50 stores recover unattended from the primary's outage, a password rotation and a reinstall", async () => {
  const clock = new ManualClock();
  const headquarters = await startHeadquarters(clock);
  const { primary } = headquarters.federation;
  const tokens = await startExporter((_request, response) =>
    response.end(headquarters.federation.issueToken()),
  );
  primary.reachable = false;
  const stores = [];
  for (const id of STORE_IDS) stores.push(await startStore(id, primary, tokens.url));

  // A store that has nothing to do has one sleep. While it attempts a join, it holds a lease, which has two.
  const allAsleep = () =>
    waitFor(() => stores.every((store) => store.clock.pendingMs.length === 1), 'every store to sleep');
  async function passMinutes(minutes: number) {
    for (let passed = 0; passed < minutes; passed += STEP_MINUTES) {
      await allAsleep();
      for (const each of [clock, ...stores.map((store) => store.clock)]) each.jump(STEP_MINUTES * 60_000);
    }
    await allAsleep();
  }
  async function countWith(metric: string, labels = {}) {
    const pages = await Promise.all(stores.map(({ page }) => page()));
    return pages.filter((page) => sampleValue(page, metric, labels) === 1).length;
  }
  async function absentStores() {
    const present = stores
      .map(({ controller }) => controller.federation)
      .filter(({ role }) => role === 'joint');
    headquarters.federation.ownMembers = primary.members.map((name) => ({
      name,
      status: present.some(({ clusterName }) => clusterName === name) ? 'synced' : 'left',
    }));
    const { stores: listed } = await headquarters.client.listStores({ pageSize: 100 });
    return listed.filter(({ state }) => state !== 'STORE_STATE_CONNECTED').map(({ storeId }) => storeId);
  }

  // The outage outlasts every store's retries.
  await passMinutes(50);
  expect(await countWith('fleetport_federation_join_state', { state: 'failed' })).toBe(50);
  expect(await absentStores()).toEqual(STORE_IDS);
  primary.reachable = true;
  await passMinutes(15);
  expect(await absentStores()).toEqual([]);

  // Half of the stores get the new password before NeuVector does, and half after.
  const rotations = [
    ({ mount }) => mount('CTRL_PASSWORD', 'rotated\n'),
    ({ controller }) => controller.accounts.changePassword('admin', 'rotated'),
  ];
  stores.forEach((store, i) => rotations[i % 2](store));
  await passMinutes(15);
  expect(await countWith('fleetport_neuvector_up')).toBe(25);
  stores.forEach((store, i) => rotations[1 - (i % 2)](store));
  expect(await countWith('fleetport_neuvector_up')).toBe(50);

  // One store is kicked, and the others are reinstalled with a new certificate.
  const [kicked, ...reinstalled] = stores;
  kicked.controller.federation.kick();
  const certificate = reinstalled[0].controller.replaceCertificate();
  for (const { controller, mount } of reinstalled) {
    controller.federation.reinstall();
    controller.accounts.sessions.clear();
    mount('controller.pem', controller.replaceCertificate(certificate).cert);
  }
  expect(await absentStores()).toEqual(STORE_IDS);
  await passMinutes(20);
  expect(await absentStores()).toEqual([STORE_IDS[0]]);
  expect(await countWith('fleetport_federation_join_state', { state: 'joined' })).toBe(49);
  expect(await countWith('fleetport_neuvector_up')).toBe(50);
  expect(stores.filter(({ controller }) => controller.accounts.everLocked)).toEqual([]);
}, 300_000);
