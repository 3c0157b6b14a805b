import { EnvHttpProxyAgent, interceptors, request } from 'undici';
import type { Environment } from '#libs/service';

const LARGEST_MIB = 16;
const TIMEOUT_MS = 30_000;
const MOST_REDIRECTS = 3;

/** Downloads from a distribution point, through the proxy that the environment names, as the OpenShift router does. */
export async function download(url: string, env: Environment, signal: AbortSignal): Promise<Buffer> {
  if (!/^https?:/i.test(url))
    throw new Error('Only HTTP and HTTPS are read. Give the list with --mutual-tls-crl.');
  const agent = new EnvHttpProxyAgent({
    httpProxy: env.http_proxy ?? env.HTTP_PROXY ?? '',
    httpsProxy: env.https_proxy ?? env.HTTPS_PROXY ?? '',
    noProxy: env.no_proxy ?? env.NO_PROXY ?? '',
    // Most proxies refuse a tunnel to port 80.
    proxyTunnel: false,
  });
  const end = (): void =>
    void agent.destroy(new Error(`The download did not end within ${TIMEOUT_MS / 1000} s.`));
  const timer = setTimeout(end, TIMEOUT_MS);
  try {
    const dispatcher = agent.compose(interceptors.redirect({ maxRedirections: MOST_REDIRECTS }));
    const { statusCode, body } = await request(url, { dispatcher, signal });
    if (statusCode !== 200) {
      await body.dump();
      throw new Error(`The answer has the status ${statusCode}.`);
    }
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of body as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > LARGEST_MIB * 2 ** 20)
        throw new Error(`The list is over ${LARGEST_MIB} MiB. Give it with --mutual-tls-crl.`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } finally {
    clearTimeout(timer);
    await agent.destroy();
  }
}
