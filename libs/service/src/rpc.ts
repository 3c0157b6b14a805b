// What a service's controllers import. It loads Nest, so it is kept out of the index.
import type { Metadata } from '@grpc/grpc-js';
import { GrpcMethod } from '@nestjs/microservices';
import { IncomingCall, type RawCall } from './grpc/incoming-call.js';
import { declareAccess, type Access } from './grpc/method-access.js';
import { streamWithBackPressure } from './grpc/stream.js';
import type { ServiceDefinition as GrpcService } from '@grpc/grpc-js';

export type { RpcCall } from './grpc/incoming-call.js';

type Handler = (this: unknown, request: unknown, call: IncomingCall) => unknown;

/**
 * Makes a controller's method the RPC of the same name. It is called with `(request, call: RpcCall)`, and throws
 * FleetErrors. For a streaming RPC it returns an async iterable, which is read only as fast as the client reads.
 */
export function Rpc(service: GrpcService, access: Access): MethodDecorator {
  return (prototype, key, descriptor: PropertyDescriptor) => {
    const method = service[String(key)];
    if (!method) throw new Error(`The contract has no RPC named ${String(key)}.`);
    declareAccess(method.path, access);
    const handler = descriptor.value as Handler;
    descriptor.value = function (
      this: unknown,
      request: unknown,
      _metadata: Metadata,
      raw: RawCall,
    ): unknown {
      const call = new IncomingCall(raw);
      const run = (): unknown => handler.call(this, request, call);
      return method.responseStream
        ? streamWithBackPressure(run as () => AsyncIterable<unknown>, call)
        : run();
    };
    GrpcMethod(method.path.split('/')[1] ?? '', String(key))(prototype, key, descriptor);
  };
}
