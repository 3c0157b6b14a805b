import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { onCleanUp, scratchFolder } from './cleanup.js';
import { findTool, PROJECT_ROOT } from './find-tool.js';
import { waitFor } from './wait.js';

export const FLEETPORT = path.join(PROJECT_ROOT, 'bin/fleetport.js');

/** The developer's own settings must not reach a process under test. */
function cleanEnvironment() {
  const ours =
    /^(FLEETPORT_|CTRL_|JOIN|ENABLE_FED|EXPORTER_|ROUTER_|OTEL_|AWS_|TENCENTCLOUD_|KUBECONFIG|NODE_OPTIONS|NODE_EXTRA_CA_CERTS)/;
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !ours.test(name)));
}

type Options = SpawnOptions & { input?: string | Buffer };

/** Starts a program, collects its output, and ends it at clean-up. `env` adds to a clean environment. */
export function start(command: string, args: string[], { input, env, ...options }: Options = {}) {
  const child = spawn(findTool(command) ?? command, args, {
    ...options,
    env: { ...cleanEnvironment(), ...env },
  });
  const output = { stdout: '', stderr: '' };
  child.stdout?.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr?.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin?.on('error', () => undefined);
  // With an input of null, the test types to the program itself.
  if (input !== null) child.stdin?.end(input);
  const exited = once(child, 'close').then(([code, signal]) => ({ code, signal, ...output }));
  const running = () => child.exitCode === null && child.signalCode === null;
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => {
    if (running()) child.kill(signal);
    return exited;
  };
  onCleanUp(async () => {
    if (!running()) return;
    const force = setTimeout(() => child.kill('SIGKILL'), 10_000);
    child.kill('SIGCONT');
    await stop().finally(() => clearTimeout(force));
  });
  /** Polls `check`, and fails at once, with the output, if the program ends first. */
  const until = async <T>(check: () => T | Promise<T>, what: string, timeoutMs?: number) => {
    const result = await waitFor(
      async () => {
        if (!running()) return 'ended' as const;
        const value = await check();
        return value === false || value === undefined ? undefined : { value };
      },
      what,
      timeoutMs,
    );
    if (result !== 'ended') return result.value as Exclude<Awaited<T>, false | undefined>;
    const { stdout, stderr } = await exited;
    throw new Error(`${command} ended before ${what}:\n${stdout}${stderr}`);
  };
  return { child, output, exited, stop, until };
}

/** Runs a program to its end: `{ code, stdout, stderr }`. */
export function run(command: string, args: string[], options?: Options) {
  return start(command, args, options).exited;
}

/** Runs the built command line. */
export function fleetport(args: string[], options?: Options) {
  return run(process.execPath, [FLEETPORT, ...args], options);
}

/** `program` is another build's `bin/fleetport.js`, and `timeoutMs` is how long the start may take. */
type ServeOptions = Options & { under?: string[]; program?: string; timeoutMs?: number };

/** Starts `fleetport serve` from the build, on ports of the kernel's choice unless `args` names others. */
export async function serve(
  name: string,
  args: string[] = [],
  { under = [], program = FLEETPORT, timeoutMs, ...options }: ServeOptions = {},
) {
  const defaults = [
    '--grpc-addr',
    '127.0.0.1:0',
    '--http-addr',
    '127.0.0.1:0',
    '--data-dir',
    scratchFolder(),
  ];
  const [command, ...rest] = [...under, process.execPath, program, 'serve', name, ...defaults, ...args];
  const service = start(command, rest, options);
  const line = await service.until(
    () => /^.*"msg":"started".*\n/m.exec(service.output.stderr)?.[0],
    `${name} started`,
    timeoutMs,
  );
  const { grpcAddress, httpAddress } = JSON.parse(line);
  return { ...service, grpcAddress: grpcAddress as string, httpAddress: httpAddress as string };
}

/** One call by the real grpcurl; `body` is the first response, if the call succeeded and had one. */
export async function grpcurl(address: string, method: string, request: object = {}) {
  const result = await run('grpcurl', ['-plaintext', '-d', '@', address, method], {
    input: JSON.stringify(request),
  });
  const [first] = result.stdout.split(/(?<=^\}|^\{\})\n/m);
  return { ...result, body: result.code === 0 && first ? JSON.parse(first) : undefined };
}

/** Starts a test program from its TypeScript source. */
export function startTypeScript(file: string, args: string[] = [], options?: Options) {
  const loader = path.join(import.meta.dirname, 'typescript-loader.js');
  return start(process.execPath, ['--import', loader, file, ...args], options);
}
