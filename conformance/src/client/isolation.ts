import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { isolated } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, check, equal, labels, like, onceEach } from '../harness/checks.ts';
import { join } from '../harness/peer.ts';
import { QUEUE, type Trial } from '../harness/trial.ts';

const HANDLER = new URL('../../assets/isolated-handler.mjs', import.meta.url);

/** A file to which child processes append their deliveries. Messages name it in a header. */
async function openLog(t: Trial) {
  const folder = await mkdtemp(path.join(tmpdir(), 'ackord-conformance-'));
  t.onEnd(() => rm(folder, { recursive: true }));
  const log = path.join(folder, 'runs.jsonl');
  await writeFile(log, '');
  const runs = async (): Promise<{ body: string; attempt: number; pid: number }[]> =>
    JSON.parse(`[${(await readFile(log, 'utf8')).trim().replaceAll('\n', ',')}]`);
  return {
    headers: { log },
    attempts: async () => (await runs()).map(({ body, attempt }) => `${body}#${attempt}`),
    pids: async () => [...new Set((await runs()).map(({ pid }) => pid))],
  };
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

async function expectNoOrphans(t: Trial, pids: number[]): Promise<void> {
  await t.until(
    'the child processes to end',
    () => !pids.some(isRunning),
    () => pids.filter(isRunning),
  );
}

export const isolationCases = casesOf({ law: 'isolation' }, [
  {
    title: 'competing pools of child processes run each message once, and end with their clients',
    async run(t) {
      const log = await openLog(t);
      const peers = [await join(t), await join(t)] as const;
      for (const { client } of peers)
        await client.consume(QUEUE, isolated(HANDLER), { concurrency: 1, maxAttempts: 1 });
      await peers[0].sendAll([...labels(20), 'throw'], { headers: log.headers });
      const [letter] = await peers[0].deadLetters(1);
      like(
        letter?.failure?.error,
        { name: 'RangeError', message: 'Thrown in the child', code: 'E_CHILD' },
        'the error',
      );
      onceEach(
        await log.attempts(),
        [...labels(20), 'throw'].map((body) => `${body}#1`),
        'the messages',
      );
      const pids = await log.pids();
      between(pids.length, 1, 2, 'the number of child processes');
      check(!pids.includes(process.pid), 'processes other than the parent', pids);
      await Promise.all(peers.map(({ client }) => client.close()));
      await expectNoOrphans(t, pids);
    },
  },
  {
    title: 'fresh gives each message a process of its own',
    async run(t) {
      const log = await openLog(t);
      const peer = await join(t);
      await peer.sendAll(labels(2), { headers: log.headers });
      await peer.client.consume(QUEUE, isolated(HANDLER, { fresh: true }), { concurrency: 1 });
      await peer.settled();
      equal((await log.pids()).length, 2, 'the number of child processes');
      await expectNoOrphans(t, await log.pids());
    },
  },
  {
    title: 'a crash costs that message one attempt, and no other message any',
    async run(t) {
      const log = await openLog(t);
      const peer = await join(t);
      await peer.sendAll(['before', 'crash', 'after'], { headers: log.headers });
      await peer.client.consume(QUEUE, isolated(HANDLER), { concurrency: 1, backoff: 0 });
      await peer.settled();
      onceEach(await log.attempts(), ['before#1', 'crash#1', 'after#1', 'crash#2'], 'the deliveries');
    },
  },
  {
    title: 'a blocked child costs no lease, and one blocked past its timeout is ended and costs one attempt',
    timed: true,
    async run(t) {
      const log = await openLog(t);
      const peer = await join(t);
      await peer.client.consume(QUEUE, isolated(HANDLER), { concurrency: 1, backoff: 0, lease: 700 });
      await peer.send('block', { headers: log.headers });
      await peer.settled();
      const [first = 0] = await log.pids();
      await peer.send('hang', { headers: log.headers, timeout: 1000, maxAttempts: 1 });
      equal((await peer.deadLetters(1))[0]?.failure?.error?.code, 'TIMEOUT', 'the error');
      equal([await log.attempts(), peer.events.leaseLost], [['block#1', 'hang#1'], []], 'the runs and the leases lost');
      await expectNoOrphans(t, [first]);
    },
  },
]);
