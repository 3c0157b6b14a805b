import fc from 'fast-check';

// A fixed seed keeps runs repeatable; FLEETPORT_TEST_SEED explores others.
fc.configureGlobal({ seed: Number(process.env.FLEETPORT_TEST_SEED ?? 20261225) });
