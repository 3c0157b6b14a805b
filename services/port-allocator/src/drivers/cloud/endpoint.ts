/** The address of a cloud's API: a URL, or a bare host, which means HTTPS. */
export function parseEndpoint(text: string): URL {
  const written = text.includes('://') ? text : `https://${text}`;
  const url = URL.canParse(written) ? new URL(written) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url;
  throw new Error('expected a host, or an http or https URL with no path');
}
