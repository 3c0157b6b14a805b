import { describe, expect, it } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { sampleValue } from '#test/metrics';
import { refusal } from '#test/neuvector';
import { waitFor } from '#test/wait';
import { JOIN, startWorld } from '../testing/running.js';

const MINUTE_MS = 60_000;
const REJOINING = { REJOIN_INTERVAL: '10m', MAX_JOIN_RETRIES: '0' };

/** Lets the minutes pass one by one, each once the service is asleep. */
async function passMinutes(clock, minutes: number) {
  const isAsleep = () => clock.pendingMs.length === 1;
  for (let minute = 0; minute < minutes; minute++) {
    await waitFor(isAsleep, 'the service to sleep');
    await clock.advance(MINUTE_MS);
  }
  await waitFor(isAsleep, 'the service to sleep');
}

async function startMember(env = REJOINING) {
  const world = await startWorld();
  const args = ['--data-dir', scratchFolder()];
  const start = () => world.startJoin(env, args);
  const service = await start();
  await passMinutes(world.clock, 1);
  return { ...world, start, service, name: (await service.until('JOINED')).clusterName };
}

describe('with REJOIN_INTERVAL', () => {
  it('a run ends as usual, and another begins within the second half of the interval', async () => {
    const { controller, clock, startJoin } = await startWorld();
    controller.federation.primary.reachable = false;
    const service = await startJoin(REJOINING);
    const { nextAttemptTime } = await waitFor(async () => {
      const status = await service.until('FAILED', 1);
      return status.nextAttemptTime && status;
    });
    const delayMs = nextAttemptTime.getTime() - clock.nowMs();
    expect(delayMs >= 5 * MINUTE_MS && delayMs <= 10 * MINUTE_MS).toBe(true);
    controller.federation.primary.reachable = true;
    await passMinutes(clock, 4);
    expect(controller.requestsTo(JOIN)).toHaveLength(1);
    await passMinutes(clock, 6);
    const { clusterName } = await service.until('JOINED');

    const page = await service.scrape();
    const identity = { store_id: 's1042b', cluster_name: clusterName };
    expect(sampleValue(page, 'fleetport_federation_join_info', identity)).toBe(1);
    expect(
      sampleValue(page, 'fleetport_federation_join_last_failure_timestamp_seconds', {
        reason: 'primary_unreachable',
      }),
    ).toBe(Date.UTC(2027, 0, 1) / 1000);
  });

  it('a reinstalled cluster joins again under a new name', async () => {
    const { controller, clock, service, name } = await startMember();
    controller.federation.reinstall();
    await passMinutes(clock, 1);
    expect(await service.until('LEFT')).toMatchObject({
      lastErrorReason: 'MEMBERSHIP_LOST',
      membershipWanted: true,
    });
    await passMinutes(clock, 10);
    expect(controller.federation.primary.members).toEqual([
      name,
      (await service.until('JOINED')).clusterName,
    ]);
  });

  it('a reinstall while the service was stopped costs no failed attempt', async () => {
    const { controller, service, start } = await startMember();
    await service.stop();
    controller.federation.reinstall();
    expect((await (await start()).until('JOINED', 1)).clusterName).toBe(controller.federation.clusterName);
  });

  it.each([
    ['in reach', async ({ federation }) => federation.kick()],
    [
      'out of reach, and then reinstalled',
      async ({ federation }, clock) => {
        federation.status = 'kicked';
        await passMinutes(clock, 1);
        federation.reinstall();
      },
    ],
  ])(
    'a cluster that is kicked %s stays out, also over a restart, until an operator asks',
    async (_how, kick) => {
      const { controller, clock, service, start } = await startMember();
      await kick(controller, clock);
      await passMinutes(clock, 25);
      expect(await service.until('FAILED')).toMatchObject({
        lastErrorReason: 'CLUSTER_KICKED',
        nextAttemptTime: undefined,
      });
      await service.stop();
      const restarted = await start();
      await restarted.until('FAILED');
      expect(controller.requestsTo(JOIN)).toHaveLength(1);
      await restarted.client.join({});
      await restarted.until('JOINED');
    },
  );

  it('a kick while the service was stopped holds, even for a member that had joined by hand', async () => {
    const { controller, clock, service, start } = await startMember();
    controller.federation.clusterName = 'by-hand';
    await passMinutes(clock, 1);
    await service.stop();
    controller.federation.kick();
    expect(await (await start()).until('FAILED')).toMatchObject({ lastErrorReason: 'CLUSTER_KICKED' });
  });

  it('no join starts while the controller cannot tell a kick from a reinstall', async () => {
    const { controller, clock } = await startMember();
    controller.fail('GET /v1/system/config', refusal(500, 9));
    controller.federation.kick();
    await passMinutes(clock, 25);
    expect(controller.requestsTo(JOIN)).toHaveLength(1);
  });

  it('a leave holds, and the membership is no longer wanted', async () => {
    const { controller, clock, service } = await startMember();
    await service.client.leave({});
    await passMinutes(clock, 25);
    expect(await service.until('LEFT')).toMatchObject({ lastError: '', membershipWanted: false });
    expect(sampleValue(await service.scrape(), 'fleetport_federation_join_wanted')).toBe(0);
    expect(controller.requestsTo(JOIN)).toHaveLength(1);
  });
});

it('without REJOIN_INTERVAL, a broken link and a lost membership are only reported', async () => {
  const { controller, clock, service } = await startMember({});
  controller.federation.linkStatus = 'disconnected';
  await passMinutes(clock, 1);
  expect(sampleValue(await service.scrape(), 'fleetport_federation_join_disconnected')).toBe(1);
  controller.federation.reinstall();
  await passMinutes(clock, 25);
  expect(await service.until('LEFT')).toMatchObject({
    lastErrorReason: 'MEMBERSHIP_LOST',
    nextAttemptTime: undefined,
  });
  expect(sampleValue(await service.scrape(), 'fleetport_federation_join_wanted')).toBe(1);
});
