import type { ContainerPort, Pod } from './bcs.js';

/**
 * Finds a container port by name or number. A port with the given protocol is preferred, and among equals the last
 * wins.
 */
export function declaredPort(
  pod: Pod,
  nameOrNumber: string | number,
  protocol?: string,
): ContainerPort | undefined {
  const matching = [...(pod.spec?.initContainers ?? []), ...(pod.spec?.containers ?? [])]
    .flatMap(({ ports }) => ports ?? [])
    .filter(({ name, containerPort }) => name === nameOrNumber || containerPort === nameOrNumber);
  return matching.findLast((port) => (port.protocol ?? 'TCP') === protocol) ?? matching.at(-1);
}
