import fs from 'node:fs';
import path from 'node:path';
import { scratchFolder } from './cleanup.js';
import { freePorts } from './ports.js';
import { start } from './processes.js';

interface Options {
  /** `prometheus-upstream` is conda-forge's build. It is older than Debian's, which cannot find targets in Kubernetes. */
  program?: 'prometheus' | 'prometheus-upstream';
  /** For `--enable-feature`. With `agent`, it cannot be queried. */
  features?: string[];
  flags?: string[];
  /** More of the config file. */
  config?: object;
}

/** A real Prometheus with the given `scrape_configs`. */
export async function startPrometheus(
  scrapeConfigs: object[],
  { program = 'prometheus', features = [], flags = [], config }: Options = {},
) {
  const folder = scratchFolder();
  const file = path.join(folder, 'prometheus.yml');
  fs.writeFileSync(file, JSON.stringify({ ...config, scrape_configs: scrapeConfigs }));
  const address = `127.0.0.1:${await freePorts()}`;
  const server = start(program, [
    `--config.file=${file}`,
    `--storage.${features.includes('agent') ? 'agent' : 'tsdb'}.path=${folder}/data`,
    ...features.map((feature) => `--enable-feature=${feature}`),
    ...flags,
    `--web.listen-address=${address}`,
  ]);
  await server.until(async () => (await fetch(`http://${address}/-/ready`)).ok, 'Prometheus was ready');

  const api = async (route: string, parameters: Record<string, string> = {}) => {
    const reply = await (
      await fetch(`http://${address}/api/v1/${route}?${new URLSearchParams(parameters)}`)
    ).json();
    if (reply.status !== 'success') throw new Error(`${JSON.stringify(parameters)}: ${reply.error}`);
    return reply.data;
  };
  /** An instant query's series, each as its labels and `value`. */
  const query = async (expression: string): Promise<Record<string, string | number>[]> =>
    (await api('query', { query: expression })).result.map(({ metric, value }) => ({
      ...metric,
      value: Number(value[1]),
    }));
  const values = async (expression: string) => (await query(expression)).map(({ value }) => value);
  return { ...server, address, api, query, values };
}
