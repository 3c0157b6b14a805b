import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { HAS_REAL_KARMADA, startRealFleet } from '#test/karmada/real-fleet';
import { freePorts } from '#test/ports';
import { followTutorial } from '#test/tutorial';
import { eventually } from '#test/wait';

const suite = HAS_REAL_KARMADA ? describe : describe.skip;

suite('the tutorial beside the whole Karmada (give KARMADA_BIN and KARMADA_SOURCE)', () => {
  it('the commands of tutorial-staged-edit.md print what it shows, and move the workloads', async () => {
    const { plane, members } = await startRealFleet();
    const detector = await plane.startDetector('--webhook-url', `https://127.0.0.1:${await freePorts()}`);
    const cwd = scratchFolder();
    fs.copyFileSync(plane.kubeconfig, path.join(cwd, 'karmada.conf'));
    const env = { FLEETPORT_DETECTOR: detector.grpcAddress, KUBECACHEDIR: scratchFolder() };

    await followTutorial('tutorial-staged-edit.md', { cwd, env, tools: ['kubectl'] });

    const moved = { cart: 'member2=2', orders: 'member2=2', search: 'member2=2', web: 'member2=2' };
    await eventually(() => expect(members.where('tutorial')).toEqual(moved));
  }, 600_000);
});
