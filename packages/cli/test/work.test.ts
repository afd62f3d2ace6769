import { join } from 'node:path';
import { defineMessage } from '@ackord/core';
import { expect, test } from 'vitest';
import { BUILT, start, useBackends } from './support.ts';

const { open } = useBackends();
const Job = defineMessage('job');
const moduleAt = (name) => join(BUILT, 'packages/cli/test/modules', name);

async function working(messages, module, ...args) {
  const { client, url } = await open('redis');
  await client.producer('q').sendBatch(messages);
  return { client, stats: () => client.queue('q').stats(), ...start(['work', moduleAt(module), ...args], { url }) };
}

test.each([1, 2])('the first signal lets a handler finish, with %i processes', async (processes) => {
  const { child, prints, ended, stats } = await working(
    [Job('old'), Job('wait')],
    'by-queue.js',
    '--processes',
    processes,
  );
  const [[, pid]] = await prints('started wait in (\\d+)');
  await prints('started new');
  await prints('is working q, other on redis', processes);
  child.kill('SIGTERM');
  await prints('is finishing', processes);
  process.kill(Number(pid), 'SIGUSR2');
  expect((await ended).code).toBe(0);
  expect(await stats()).toMatchObject({ ready: 0, active: 0 });
});

test.each([1, 2])('the second signal stops at once and releases the message, with %i processes', async (processes) => {
  const { child, prints, ended, stats } = await working(
    [Job('wait')],
    'handlers.js',
    '--queue',
    'q',
    '--processes',
    processes,
  );
  await prints('started wait');
  child.kill('SIGINT');
  await prints('is finishing', processes);
  child.kill('SIGINT');
  expect((await ended).code).toBe(130);
  expect(await stats()).toMatchObject({ ready: 1, active: 0 });
});

test('a process that dies is replaced, and none outlives a supervisor that is killed', async () => {
  const { child, prints, ended } = await working([Job('crash')], 'handlers.js', '--queue', 'q', '--processes', 2);
  await prints('ended with 3. Starting another');
  await prints('is working', 3);
  child.kill('SIGKILL');
  // The output closes only once the workers, which share it, have ended.
  expect((await ended).stdout.match(/is finishing/g)).toHaveLength(2);
});

test('with --isolate, a crash costs one attempt and the command goes on', async () => {
  const { prints } = await working([Job('crash')], 'handlers.js', '--queue', 'q', '--isolate');
  expect(await prints('failed attempt 1.*exited with code 3')).toHaveLength(1);
});

test('a module that cannot start ends the command, supervised or not', async () => {
  const runs = await Promise.all([working([], 'missing.js', '--processes', 2), working([], 'handlers.js')]);
  expect(await Promise.all(runs.map(({ ended }) => ended))).toMatchObject([
    { code: 2, stderr: expect.stringContaining('Cannot load') },
    { code: 2, stderr: expect.stringContaining('Pass --queue') },
  ]);
});
