/** What an RPC does to the service's state, and so which role may call it. */
export type Access = 'read' | 'write';

const ACCESS_BY_PATH = new Map<string, Access>();

export function declareAccess(path: string, access: Access): void {
  ACCESS_BY_PATH.set(path, access);
}

export function accessOf(path: string): Access | undefined {
  return ACCESS_BY_PATH.get(path);
}
