import type { Server } from '@grpc/grpc-js';
import type { PackageDefinition } from '@grpc/proto-loader';
import { ReflectionService } from '@grpc/reflection';
import { HealthImplementation } from 'grpc-health-check';
import { descriptors as errorDescriptors } from '#libs/contracts/error-details';
import { descriptors as healthDescriptors } from '#libs/contracts/generated/descriptors/health';
import type { Api } from '../definition.js';

const HEALTH_POLL_MS = 250;

export function pathsOf({ service }: Api): string[] {
  return Object.values(service).map(({ path }) => path);
}

export function serviceNameOf(api: Api): string {
  return pathsOf(api)[0]?.split('/')[1] ?? '';
}

export function addReflection(server: Server, apis: readonly Api[]): void {
  const encoded = new Set([
    ...apis.flatMap(({ descriptors }) => descriptors),
    ...errorDescriptors,
    ...healthDescriptors,
  ]);
  const fileDescriptorProtos = [...encoded].map((text) => Buffer.from(text, 'base64'));
  // Reflection reads nothing of a definition but its descriptors.
  const definition = { all: { fileDescriptorProtos } } as unknown as PackageDefinition;
  const services = [...apis.map(serviceNameOf), 'grpc.health.v1.Health'];
  new ReflectionService(definition, { services }).addToServer(server);
}

/** The health service follows readiness, for the server as a whole ('') and for each API. Gives its refresher. */
export function addHealth(
  server: Server,
  apis: readonly Api[],
  isReady: () => boolean,
  until: AbortSignal,
): () => void {
  const health = new HealthImplementation();
  let reported: boolean | undefined;
  const refresh = (): void => {
    const ready = isReady();
    if (ready === reported) return;
    reported = ready;
    for (const name of ['', ...apis.map(serviceNameOf)])
      health.setStatus(name, ready ? 'SERVING' : 'NOT_SERVING');
  };
  const timer = setInterval(refresh, HEALTH_POLL_MS).unref();
  until.addEventListener('abort', () => {
    clearInterval(timer);
    refresh();
  });
  refresh();
  health.addToServer(server);
  return refresh;
}
