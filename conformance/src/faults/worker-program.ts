// What each worker process runs: an ordinary consumer, which notes every run in a journal.
import { existsSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { type Client, type Message, PermanentError, StoreError, UnavailableError, untyped } from '@ackord/core';
import type { Job } from './history.ts';
import { JournalWriter, watchForStarvation } from './journal.ts';
import { connectBy } from './subject.ts';
import type { Order, WorkerSettings } from './worker.ts';

const settings: WorkerSettings = JSON.parse(process.argv[2] ?? '');
const { timings, concurrency, trap } = settings;
const journal = new JournalWriter(settings.journal);
const runs = new WeakMap<Message, number>();

const TRAPS = {
  hang: () => new Promise(() => {}),
  kill: () => process.kill(process.pid, 'SIGKILL'),
  // Blocks the event loop without using the processor, until the parent makes the file.
  block() {
    while (!existsSync(settings.unblockFile)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  },
};

async function handle(message: Message): Promise<void> {
  const { n, fails = 0, doomed, work, trapped } = message.body as Job;
  const run = journal.start(n, message.attempt);
  runs.set(message, run);
  await journal.written;
  if (trap && trapped) await TRAPS[trap]();
  if (work) await setTimeout(work);
  journal.mark(run, 'endedAt');
  await journal.written;
  if (message.attempt <= fails) throw new Error('This attempt fails by design');
  if (doomed) throw new PermanentError('This message dies by design');
}

function marking(mark: 'lostAt' | 'confirmedAt') {
  return ({ message }: { message: Message }) => {
    const run = runs.get(message);
    if (run !== undefined) journal.mark(run, mark);
  };
}

async function start(): Promise<Client> {
  const client = await connectBy(settings.route);
  for (const event of ['acked', 'retried', 'dead'] as const) client.on(event, marking('confirmedAt'));
  client.on('leaseLost', marking('lostAt'));
  try {
    if (settings.ticksTo) {
      await client.schedule('beat', { cron: '* * * * * *', queue: settings.ticksTo, message: untyped('tick') });
    }
    await client.consume(settings.queue, handle, { ...timings, concurrency });
    return client;
  } catch (error) {
    await client.close();
    throw error;
  }
}

/** Stands in for a supervisor, which restarts a process that found its store down. */
async function startAtLast(): Promise<Client> {
  for (;;) {
    try {
      return await start();
    } catch (error) {
      if (!(error instanceof UnavailableError || error instanceof StoreError)) throw error;
      await setTimeout(100);
    }
  }
}

// The channel must not keep the process alive, since whether it exits by itself is under test.
process.on('disconnect', () => process.exit(1));
watchForStarvation(settings.starvedAfter, (since) => journal.starved(since));
process.on('message', async (order: Order) => {
  const client = await started;
  if (order === 'health') process.send?.((await client?.health())?.ok);
  else await client?.close(order);
});
process.channel?.unref();

const started = settings.givesUp ? start().catch((error) => void console.error(error)) : startAtLast();
if (await started) process.send?.('ready');
