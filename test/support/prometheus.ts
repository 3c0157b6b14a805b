import fs from 'node:fs';
import path from 'node:path';
import { scratchFolder } from './cleanup.js';
import { freePorts } from './ports.js';
import { start } from './processes.js';

/** A real Prometheus with the given `scrape_configs`. */
export async function startPrometheus(scrapeConfigs: object[]) {
  const folder = scratchFolder();
  const file = path.join(folder, 'prometheus.yml');
  fs.writeFileSync(file, JSON.stringify({ scrape_configs: scrapeConfigs }));
  const address = `127.0.0.1:${await freePorts()}`;
  const server = start('prometheus', [
    `--config.file=${file}`,
    `--storage.tsdb.path=${folder}/data`,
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
