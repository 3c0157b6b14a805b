import type { Api } from '../definition.js';

export function pathsOf({ service }: Api): string[] {
  return Object.values(service).map(({ path }) => path);
}

export function serviceNameOf(api: Api): string {
  return pathsOf(api)[0]?.split('/')[1] ?? '';
}
