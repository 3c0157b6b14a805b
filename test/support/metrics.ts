/** The value of the first sample of that name which has all the given labels, in a Prometheus text page. */
export function sampleValue(page: string, name: string, labels: Record<string, string> = {}) {
  const wanted = Object.entries(labels).map(([label, value]) => `${label}=${JSON.stringify(value)}`);
  const line = page
    .split('\n')
    .filter((text) => text.startsWith(`${name}{`) || text.startsWith(`${name} `))
    .find((text) => wanted.every((pair) => text.includes(`{${pair}`) || text.includes(`,${pair}`)));
  return line === undefined
    ? undefined
    : Number(
        line
          .slice(Math.max(line.lastIndexOf('}'), name.length - 1) + 1)
          .trim()
          .split(' ')[0],
      );
}

export async function scrape(httpAddress: string, path = '/metrics') {
  return (await fetch(`http://${httpAddress}${path}`)).text();
}
