import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { expect, it } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { refusal } from '#test/neuvector';
import { POSTGRES_TOOLS, query, startPostgres } from '#test/postgres';
import { fleetport, run } from '#test/processes';
import { describeWithTools } from '#test/tools';
import { eventually, waitFor } from '#test/wait';
import { isUp, passwordsSentTo, secretWith } from '../testing/credentials.js';
import { LOGIN, startWorld } from '../testing/running.js';

const SEALED = 'SELECT sealed FROM federation_previous_passwords';

/** A service on SQLite that has logged in with the password "first-pw". */
async function startLoggedIn() {
  const world = await startWorld();
  world.controller.accounts.changePassword('admin', 'first-pw');
  const [secret, folder] = [secretWith({ CTRL_PASSWORD: 'first-pw' }), scratchFolder()];
  const file = path.join(folder, 'federation-join.sqlite');
  const start = () => world.startExporter(secret.env, ['--data-dir', folder]);
  const startWithoutLogin = async () => {
    const logins = world.controller.requestsTo(LOGIN).length;
    world.controller.fail(LOGIN, refusal(429, 0), 1);
    const started = await start();
    await waitFor(() => world.controller.requestsTo(LOGIN).length > logins);
    return started;
  };
  const service = await start();
  expect(await isUp(service)).toBe(true);
  // After a restart within this process, SQLite has lost its locks, and a writable connection would delete its journal.
  const sql = async (statement: string) =>
    (await run('sqlite3', ['-readonly', '-cmd', '.timeout 5000', file, statement])).stdout.trim();
  // Closing the file in this process would release SQLite's locks on it.
  const bytes = () => execFileSync('sh', ['-c', 'cat "$0"*', file], { encoding: 'latin1' });
  const expectErased = (sealed: string) =>
    eventually(async () => {
      expect(await sql('SELECT count(*) FROM federation_previous_passwords')).toBe('0');
      expect(bytes()).not.toContain(sealed.slice(0, 40));
    });
  return { ...world, secret, folder, file, start, startWithoutLogin, service, sql, bytes, expectErased };
}

/** The file has changed to "second-pw", NeuVector has not, and the service has stopped without another scrape. */
async function stopInRotation() {
  const world = await startLoggedIn();
  expect(await world.sql(SEALED)).toBe('');
  world.secret.save({ CTRL_PASSWORD: 'second-pw' });
  await world.service.stop();
  const sealed = await world.sql(SEALED);
  expect(sealed).not.toBe('');
  return { ...world, sealed };
}

describeWithTools(['sqlite3'], 'the password before a rotation', () => {
  it('outlasts restarts, is never in clear, and is erased when the new one is accepted', async () => {
    const { controller, clock, start, sealed, bytes, expectErased } = await stopInRotation();
    for (let starts = 0; starts < 5; starts++) {
      const service = await start();
      expect(await isUp(service)).toBe(true);
      await service.stop();
      expect(JSON.stringify(service.logs)).not.toMatch(/first-pw|second-pw/);
      await clock.advance(30 * 86_400_000);
    }
    expect(bytes()).toContain(sealed);
    expect(bytes()).not.toMatch(/first-pw|second-pw/);
    controller.accounts.changePassword('admin', 'second-pw');
    expect(await isUp(await start())).toBe(true);
    await expectErased(sealed);
    expect(controller.accounts.everLocked).toBe(false);
  });

  it('is erased when it is rejected too, and does not lock the account', async () => {
    const { controller, clock, secret, start, sealed, expectErased } = await stopInRotation();
    controller.accounts.changePassword('admin', 'third-pw');
    for (let starts = 0; starts < 4; starts++) {
      const service = await start();
      expect(await isUp(service)).toBe(false);
      await expectErased(sealed);
      await service.stop();
      await clock.advance(86_400_000);
    }
    expect(passwordsSentTo(controller)).toEqual(['first-pw', 'second-pw', 'first-pw', 'second-pw']);
    secret.save({ CTRL_PASSWORD: 'third-pw' });
    expect(await isUp(await start())).toBe(true);
  });

  it('follows a second change of the file, even in a process that has not logged in', async () => {
    const { controller, secret, start, startWithoutLogin, sealed, bytes } = await stopInRotation();
    const service = await startWithoutLogin();
    secret.save({ CTRL_PASSWORD: 'third-pw' });
    await service.stop();
    expect(bytes()).not.toContain(sealed.slice(0, 40));
    expect(await isUp(await start())).toBe(true);
    expect(passwordsSentTo(controller)).toEqual(['first-pw', 'second-pw', 'third-pw', 'first-pw']);
  });

  it('is stored by a process that has not logged in, if it worked for the process before', async () => {
    const { service, secret, start, startWithoutLogin } = await startLoggedIn();
    await service.stop();
    const idle = await startWithoutLogin();
    secret.save({ CTRL_PASSWORD: 'second-pw' });
    await idle.stop();
    expect(await isUp(await start())).toBe(true);
  });

  it.each([
    ['the file is changed back', { CTRL_PASSWORD: 'first-pw' }],
    ['the user changes', { CTRL_USERNAME: 'other' }],
    ['an API key takes over', { CTRL_API_KEY: 'one:secret' }],
    ['a file of its own gives it', { CTRL_PREVIOUS_PASSWORD: 'first-pw' }],
  ])('is erased when %s', async (_when, change) => {
    const { secret, start, sealed, expectErased } = await stopInRotation();
    expect(await isUp(await start())).toBe(true);
    secret.save(change);
    await expectErased(sealed);
  });

  it('is erased if the file was changed back while the service was down', async () => {
    const { secret, start, sealed, expectErased } = await stopInRotation();
    secret.save({ CTRL_PASSWORD: 'first-pw' });
    expect(await isUp(await start())).toBe(true);
    await expectErased(sealed);
  });

  it('is erased after a day if the user changed while the service was down', async () => {
    const { clock, secret, start, sealed, sql, expectErased } = await stopInRotation();
    secret.save({ CTRL_USERNAME: 'other' });
    await (await start()).stop();
    expect(await sql(SEALED)).toBe(sealed);
    await clock.advance(86_400_001);
    await start();
    await expectErased(sealed);
  });

  it('is erased at the next start if a crash followed its deletion', async () => {
    const { start, sealed, file, bytes, expectErased } = await stopInRotation();
    await run('sqlite3', [
      file,
      "PRAGMA secure_delete = OFF; UPDATE federation_previous_passwords SET sealed = ''",
    ]);
    expect(bytes()).toContain(sealed.slice(0, 40));
    await start();
    await expectErased(sealed);
  });

  it('is not stored if NeuVector changed first', async () => {
    const { controller, service, secret, sql } = await startLoggedIn();
    controller.accounts.changePassword('admin', 'second-pw');
    expect(await isUp(service)).toBe(false);
    secret.save({ CTRL_PASSWORD: 'second-pw' });
    await service.stop();
    expect(await sql(SEALED)).toBe('');
  });
});

/** The same stopped rotation, with its data copied to PostgreSQL. */
async function moveToPostgresInRotation() {
  const world = await stopInRotation();
  const url = await (await startPostgres()).createDatabase();
  const args = ['--database-url', url];
  const copied = await fleetport([
    'database',
    'copy',
    'federation-join',
    '--data-dir',
    world.folder,
    ...args,
  ]);
  expect(copied).toMatchObject({ code: 0 });
  return { ...world, url, startReplica: () => world.startExporter(world.secret.env, args) };
}

describeWithTools([...POSTGRES_TOOLS, 'sqlite3'], 'the password before a rotation, on PostgreSQL', () => {
  it('is copied from SQLite, serves replicas that log in at once, and leaves no trace', async () => {
    const { controller, sealed, url, startReplica } = await moveToPostgresInRotation();
    // Neither replica hears of its rejection until both have sent the new password.
    const afterBoth = async (_request, carryOut) => {
      await waitFor(() => controller.requestsTo(LOGIN).length >= 3);
      return carryOut();
    };
    controller.fail(LOGIN, afterBoth, 2);
    const replicas = [await startReplica(), await startReplica()];
    expect(await Promise.all(replicas.map(isUp))).toEqual([true, true]);

    controller.accounts.changePassword('admin', 'second-pw');
    expect(await isUp(replicas[0])).toBe(true);
    for (const replica of replicas) await replica.stop();
    expect((await run('pg_dump', [url])).stdout).not.toContain(sealed.slice(0, 40));
    expect(await query(url, SEALED)).toEqual([]);
    expect(controller.accounts.everLocked).toBe(false);
  });

  it('is not stored again by a replica that hears late of its last login with it', async () => {
    const { controller, clock, url, startReplica } = await moveToPostgresInRotation();
    let isRotated = false;
    const answerLate = async (_request, carryOut) => {
      const answer = await carryOut();
      controller.accounts.changePassword('admin', 'second-pw');
      await waitFor(() => isRotated);
      return answer;
    };
    // The first login has the new password, and the second has the old one.
    controller.fail(LOGIN, (_request, carryOut) => carryOut(), 1);
    controller.fail(LOGIN, answerLate, 1);
    const late = await startReplica();
    await waitFor(() => passwordsSentTo(controller).length === 3);
    // The first replica's rejected login holds back further ones for a while.
    await clock.advance(120_000);
    expect(await isUp(await startReplica())).toBe(true);
    await eventually(async () => expect(await query(url, SEALED)).toEqual([]));

    isRotated = true;
    await waitFor(() => JSON.stringify(late.logs).includes('so the one before it is used'));
    await late.stop();
    expect(await query(url, SEALED)).toEqual([]);
  });

  it('is stored once the database is back, if the file changed during an outage', async () => {
    const { startExporter } = await startWorld();
    const [postgres, secret] = [await startPostgres(), secretWith({ CTRL_PASSWORD: 'admin' })];
    const args = ['--database-url', await postgres.createDatabase()];
    const service = await startExporter(secret.env, args);
    await service.scrape();
    await postgres.stop();
    secret.save({ CTRL_PASSWORD: 'rotated' });
    await waitFor(() => JSON.stringify(service.logs).includes('could not store or delete'));
    expect(await isUp(service)).toBe(true);
    await postgres.resume();
    await waitFor(async () => (await query(args[1], SEALED)).length > 0, 'the row', 20_000);
    expect(await isUp(await startExporter(secret.env, args))).toBe(true);
  });
});
