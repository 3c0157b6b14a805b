import { expect, it } from '@jest/globals';
import { World } from '../testing/world.js';

it('offers words for an ambiguous kind that each name one kind, the core one too', async () => {
  const apiVersions = ['v1', 'serving.knative.dev/v1'];
  const metadata = { namespace: 'shop', name: 'web' };
  const world = await World.create(
    {},
    apiVersions.map((apiVersion) => ({ apiVersion, kind: 'Service', metadata })),
  );
  const { message } = await world.explain('web', 'service').catch((error) => error);
  expect(message).toContain('Write "Service." or "Service.serving.knative.dev".');
  for (const [position, word] of ['Service.', 'Service.serving.knative.dev'].entries())
    expect((await world.explain('web', word)).resource.apiVersion).toBe(apiVersions[position]);
});
