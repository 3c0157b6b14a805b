import path from 'node:path';
import { standaloneCommand, toolsFolder } from '#test/karmada';
import { freePorts } from '#test/ports';
import { run } from '#test/processes';
import { type Benchmark, median } from './benchmark.js';

const {
  FLEETPORT_CONFORMANCE_DIR: conformance,
  KARMADA_CONTROLLER_MANAGER: karmada,
  KARMADA_CRDS: crds,
} = process.env;
const ROUNDS = 3;
const PHASES = [
  { phase: 'create', work: 'Bind', writesEach: 2 },
  { phase: 'change', work: 'Change the placement of', writesEach: 1 },
];

/** Runs one controller on a fresh API server, and gives what each phase took. */
async function measure(controller: string, count: number) {
  const { code, stdout, stderr } = await run(process.execPath, [
    path.join(conformance, 'tools/karmada/bench.mjs'),
    ...['--tools', toolsFolder(), '--crds', crds ?? path.join(conformance, 'data/karmada')],
    ...['--port', String(await freePorts(5)), '--count', String(count), '--controller', controller],
  ]);
  if (code !== 0) throw new Error(`The run failed: ${stderr}`);
  const { phases } = JSON.parse(stdout);
  for (const { phase } of PHASES) {
    if (phases[phase].bindingsAtTarget !== count)
      throw new Error(`Not every binding was right after "${phase}".`);
  }
  return phases;
}

const BARE_COMMAND = `'${process.execPath}' '${path.join(import.meta.dirname, 'bare-detector.js')}' {kubeconfig}`;

async function karmadaCommand() {
  const quiet = `--controllers=none --leader-elect=false --metrics-bind-address=0 --health-probe-bind-address=127.0.0.1:${await freePorts()}`;
  const raised = '--kube-api-qps=1000 --kube-api-burst=2000 --concurrent-resource-template-syncs=50';
  return `'${karmada}' --kubeconfig={kubeconfig} ${quiet} ${raised}`;
}

/** For each phase, the run that took the median time. */
function medianRunsOf(runs) {
  const medianOf = (phases) =>
    phases.find(({ seconds }) => seconds === median(phases.map((one) => one.seconds)));
  return Object.fromEntries(PHASES.map(({ phase }) => [phase, medianOf(runs.map((run) => run[phase]))]));
}

const measurementOf = (name, { seconds, cpuSeconds, peakRssMiB }) => ({
  name,
  value: seconds,
  cpuSeconds,
  peakMiB: peakRssMiB,
});

export default {
  summary:
    "Standalone policy-detector beside Karmada's detector with raised limits, and beside the bare writes. Needs FLEETPORT_CONFORMANCE_DIR; the peer is KARMADA_CONTROLLER_MANAGER, with the folder of all its CRDs in KARMADA_CRDS.",
  async run({ scale }) {
    if (!conformance) {
      process.stderr.write(
        'Skipped: set FLEETPORT_CONFORMANCE_DIR to the folder that holds tools/karmada.\n',
      );
      return [];
    }
    const count = Math.round(2000 * scale);
    const hasPeer = Boolean(karmada && crds);
    const [ourRuns, bareRuns, watchingRuns, peerRuns] = [[], [], [], []];
    // Larger runs are long enough to even out by themselves.
    for (let round = 0; round < (scale > 1 ? 1 : ROUNDS); round++) {
      ourRuns.push(await measure(standaloneCommand(), count));
      bareRuns.push(await measure(BARE_COMMAND, count));
      watchingRuns.push(await measure(`${BARE_COMMAND} --watch`, count));
      if (hasPeer) peerRuns.push(await measure(await karmadaCommand(), count));
    }
    const [ours, bare, watching] = [ourRuns, bareRuns, watchingRuns].map(medianRunsOf);
    const peer = hasPeer ? medianRunsOf(peerRuns) : undefined;
    return PHASES.flatMap(({ phase, work, writesEach }) => {
      const result = {
        work: `${work} ${count} Deployments`,
        unit: 's',
        ours: measurementOf('policy-detector', ours[phase]),
      };
      const ceiling = peer && (peer[phase].seconds / bare[phase].seconds).toFixed(2);
      return [
        {
          ...result,
          ...(peer && { peer: measurementOf('Karmada', peer[phase]), target: 1 }),
          note: `${ours[phase].writes} writes, of ${count * writesEach} needed; ${
            peer
              ? `Karmada made ${peer[phase].writes}. The bare writes are ${ceiling} times as fast as Karmada`
              : 'Karmada was skipped: set KARMADA_CONTROLLER_MANAGER and KARMADA_CRDS'
          }.`,
        },
        { ...result, peer: measurementOf('the bare writes', bare[phase]), target: 0.9 },
        { ...result, peer: measurementOf('the bare writes and their watches', watching[phase]) },
        {
          work: `${result.work}: peak memory`,
          unit: 'MiB',
          ours: { name: 'policy-detector', value: ours[phase].peakRssMiB },
          ...(peer && { peer: { name: 'Karmada', value: peer[phase].peakRssMiB }, target: 1 }),
        },
      ];
    });
  },
} satisfies Benchmark;
