import fs from 'node:fs';
import path from 'node:path';
import { connectMetrics } from '#libs/contracts/metrics';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { startInProcess } from '#test/in-process';
import { sampleValue } from '#test/metrics';
import { service } from '../definition.js';
import { DnsResolver } from '../scraping/dns-resolver.js';
import type { Resolver } from '../scraping/endpoints.js';
import { assertValid } from './pages.js';

export function fileWith(content: string | Buffer, name = 'file') {
  const file = path.join(scratchFolder(), name);
  fs.writeFileSync(file, content);
  return file;
}

interface Options extends NonNullable<Parameters<typeof startInProcess>[1]> {
  /** As `--target` flags. */
  targets?: Record<string, string>;
  /** The entries of a config file. */
  config?: object[];
  /** The config file's `scrape_configs`. */
  jobs?: object[];
  /** Stands in for DNS. It must give only loopback addresses. */
  resolve?: Resolver;
}

export async function startGateway({
  targets = {},
  config,
  jobs,
  resolve,
  args = [],
  ...options
}: Options = {}) {
  const configFile =
    (config ?? jobs) && fileWith(JSON.stringify({ targets: config, scrape_configs: jobs }), 'targets.yaml');
  const flags = Object.entries(targets).flatMap(([name, url]) => ['--target', `${name}=${url}`]);
  const running = await startInProcess(service, {
    ...options,
    args: [...flags, ...(configFile ? ['--config', configFile] : []), ...args],
  });
  if (resolve) running.app.get(DnsResolver).resolve = resolve;
  const client = connectMetrics(running.grpcAddress);
  onCleanUp(() => client.close());

  const get = (route = '/metrics', headers = {}) =>
    fetch(`http://${running.httpAddress}${route}`, { headers });
  /** A page that has been checked to be valid. */
  const page = async (route?: string, headers = {}) => {
    const response = await get(route, headers);
    const text = await response.text();
    if (response.status !== 200) throw new Error(`HTTP ${response.status}: ${text}`);
    await assertValid(
      text,
      response.headers.get('content-type').includes('openmetrics') ? 'openmetrics' : 'text',
    );
    return text;
  };
  /** Scrapes, and gives `up` or the reason why the job is down. */
  const stateOf = async (job: string, headers = {}) => {
    const text = await page('/metrics', headers);
    if (sampleValue(text, 'up', { job }) === 1) return 'up';
    return new RegExp(`^fleetport_gateway_target_error\\{job="${job}".*reason="(\\w+)"`, 'm').exec(text)?.[1];
  };
  return { ...running, client, configFile, get, page, stateOf };
}
