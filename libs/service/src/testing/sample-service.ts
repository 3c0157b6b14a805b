// A service for testing the start-up itself. It borrows the ports contract, and hands each call to the test.
import { Controller } from '@nestjs/common';
import { connect } from '#libs/contracts/client';
import * as ports from '#libs/contracts/ports';
import { defineService } from '#libs/service';
import { Rpc } from '#libs/service/rpc';
import { onCleanUp } from '#test/cleanup';
import { startInProcess } from '#test/in-process';

const { getBinding, release, watchBindings } = ports.PortAllocatorServiceService;
const service = { getBinding, release, watchBindings };

class Handlers {}

@Controller()
class SampleController {
  constructor(private readonly handlers: Handlers) {}

  @Rpc(service, 'read')
  async getBinding(request, call) {
    return ports.Binding.create((await this.handlers.getBinding?.(request, call)) ?? request);
  }

  @Rpc(service, 'write')
  async release(request) {
    await this.handlers.release?.(request);
    return ports.ReleaseResponse.create();
  }

  @Rpc(service, 'read')
  async *watchBindings(_request, call) {
    for await (const name of this.handlers.watchBindings(call)) {
      yield ports.BindingEvent.create({ binding: { name } });
    }
  }
}

export async function startSample({ handlers = {}, setUp = (_context) => undefined, ...options } = {}) {
  const definition = defineService({
    name: 'port-allocator',
    summary: 'A sample.',
    settings: {},
    async compose(context) {
      await setUp(context);
      const providers = [{ provide: Handlers, useValue: handlers }];
      return {
        apis: [{ service, descriptors: ports.descriptors }],
        controllers: [SampleController],
        providers,
      };
    },
  });
  const running = await startInProcess(definition, options);
  const connectWith = (connectOptions = {}) => {
    const client = connect(service, ports, running.grpcAddress, connectOptions);
    onCleanUp(() => client.close());
    return client;
  };
  const get = (path: string, init?: RequestInit) => fetch(`http://${running.httpAddress}${path}`, init);
  return { ...running, connectWith, client: connectWith(), get };
}

/** A watch that sends one event and then stays open. */
export async function* openEnded({ signal }) {
  yield 'first';
  await new Promise((resolve) => signal.addEventListener('abort', resolve));
}
