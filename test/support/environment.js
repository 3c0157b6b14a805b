// Jest makes an AsyncLocalStorage for each test file and never disables it. On Node 20, every promise pays for every
// storage that is enabled, so a worker would get slower with each file that it has run.
import { AsyncLocalStorage } from 'node:async_hooks';
import { TestEnvironment } from 'jest-environment-node';

const enabled = new Set();

const { run } = AsyncLocalStorage.prototype;
AsyncLocalStorage.prototype.run = function (...args) {
  enabled.add(this);
  return run.apply(this, args);
};

/** Jest's Node environment, which also disables the storages that a file has used when that file ends. */
export default class Environment extends TestEnvironment {
  async teardown() {
    for (const storage of enabled) storage.disable();
    enabled.clear();
    await super.teardown();
  }
}
