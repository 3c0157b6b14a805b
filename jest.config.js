import fs from 'node:fs';

export const swc = {
  jsc: {
    target: 'es2023',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
  },
};

const common = {
  roots: ['<rootDir>/libs', '<rootDir>/services', '<rootDir>/test'],
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: {
    '^#libs/(contracts|kube|manifests|service|store)/(.*)$': '<rootDir>/libs/$1/src/$2.ts',
    '^#libs/(.*)$': '<rootDir>/libs/$1/src/index.ts',
    '^#services/(.*)$': '<rootDir>/services/$1.ts',
    '^#test/(.*)$': '<rootDir>/test/support/$1.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  transform: { '\\.ts$': ['@swc/jest', swc] },
  testEnvironment: '<rootDir>/test/support/environment.js',
  setupFiles: ['<rootDir>/test/support/seed-properties.ts'],
  setupFilesAfterEnv: ['<rootDir>/test/support/after-each-file.ts'],
};

const NETNS_SPECS = '**/*.netns.spec.ts';

const hasRealServers =
  process.env.FLEETPORT_REQUIRE_TOOLS === '1' || fs.existsSync(new URL('.tools/bin', import.meta.url));

export default {
  projects: [
    { ...common, displayName: 'main', testMatch: ['**/*.spec.ts', `!${NETNS_SPECS}`] },
    // Each of these files runs in a network namespace of its own, where its tests may change addresses and firewall rules.
    {
      ...common,
      displayName: 'netns',
      testMatch: [NETNS_SPECS],
      runner: '<rootDir>/test/support/netns/runner.js',
    },
  ],
  // Only a hung test should meet this: no test asserts on elapsed time.
  testTimeout: 120_000,
  // A third worker uses two cores while another waits for a timer or the disk. Real servers leave no such gaps.
  maxWorkers: hasRealServers ? 2 : 3,
  // Jest keeps every ES module that a worker has loaded, so workers are replaced as they grow.
  workerIdleMemoryLimit: '1GB',
  // Node needs about a second to free such a heap at exit, and by default Jest kills a worker after half a second.
  workerGracefulExitTimeout: 10_000,
  coverageProvider: 'v8',
  collectCoverageFrom: ['{libs,services}/**/*.ts', '!**/generated/**', '!**/testing/**'],
};
