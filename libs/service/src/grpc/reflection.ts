import type { handleBidiStreamingCall, MethodDefinition, Server } from '@grpc/grpc-js';
import type { PackageDefinition } from '@grpc/proto-loader';
import { ReflectionService } from '@grpc/reflection';
import { descriptors as errorDescriptors } from '#libs/contracts/error-details';
import { descriptors as healthDescriptors } from '#libs/contracts/generated/descriptors/health';
import type { Api } from '../definition.js';
import { serviceNameOf } from './api-names.js';

const PATHS = ['v1', 'v1alpha'].map(
  (version) => `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`,
);

type Method = MethodDefinition<unknown, unknown> & {
  readonly handle: handleBidiStreamingCall<unknown, unknown>;
};

/** What the library would add to a server. */
function reflectionMethodsOf(apis: readonly Api[]): Method[] {
  const encoded = new Set([
    ...apis.flatMap(({ descriptors }) => descriptors),
    ...errorDescriptors,
    ...healthDescriptors,
  ]);
  const fileDescriptorProtos = [...encoded].map((text) => Buffer.from(text, 'base64'));
  // Reflection reads nothing of a definition but its descriptors.
  const definition = { all: { fileDescriptorProtos } } as unknown as PackageDefinition;
  const services = [...apis.map(serviceNameOf), 'grpc.health.v1.Health'];
  const methods: Method[] = [];
  new ReflectionService(definition, { services }).addToServer({
    addService(service, handlers) {
      for (const [name, method] of Object.entries(service))
        methods.push({ ...method, handle: handlers[name] as Method['handle'] });
    },
  });
  return methods;
}

/** Set up at the first call: that takes a tenth of a second, and most processes never get one. */
export function addReflection(server: Server, apis: readonly Api[]): void {
  let methods: Method[] | undefined;
  for (const path of PATHS) {
    const method = (): Method => {
      const found = (methods ??= reflectionMethodsOf(apis)).find((one) => one.path === path);
      if (!found) throw new Error(`The reflection library does not serve ${path}.`);
      return found;
    };
    const handle: Method['handle'] = (call) => method().handle(call);
    server.register(
      path,
      handle,
      (response) => method().responseSerialize(response),
      (bytes) => method().requestDeserialize(bytes),
      'bidi',
    );
  }
}
