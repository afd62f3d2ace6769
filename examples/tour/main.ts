// A tour of Ackord on ACKORD_URL, or in memory. Given a JSON Lines file, it works through that instead.
import { resolve } from 'node:path';
import { type Client, connect, describeError } from 'ackord';
import { readMessages } from './file.ts';
import { Charge, countries, Reminder, Ship, shopHandlers, Welcome } from './messages.ts';

// A queue of its own, so that the tour touches nothing else in your store.
const QUEUE = `tour-${crypto.randomUUID().slice(0, 8)}`;
const MOST_UNCONFIRMED = 1000;

function say(text: string): void {
  console.log(`${(performance.now() / 1000).toFixed(2).padStart(6)}s  ${text}`);
}

/** Logs retries and deaths, and returns a function that waits until every message sent is done or dead. */
function follow(client: Client): () => Promise<void> {
  const open = new Set<string>();
  const early = new Set<string>();
  let onIdle = () => {};
  const end = (id: string) => {
    if (!open.delete(id)) early.add(id);
    if (open.size === 0) onIdle();
  };
  client.on('sent', ({ id }) => early.delete(id) || open.add(id));
  client.on('acked', ({ message }) => end(message.id));
  client.on('retried', ({ message, error, delayMs }) => {
    say(`${message.type} failed attempt ${message.attempt} (${describeError(error)}); again in ${delayMs} ms`);
  });
  client.on('dead', ({ message, failure }) => {
    say(`${message.type} is a dead letter: ${failure.error?.message}`);
    end(message.id);
  });
  return () =>
    new Promise((resolve) => {
      onIdle = resolve;
      if (open.size === 0) resolve();
    });
}

async function tour(client: Client, idle: () => Promise<void>): Promise<void> {
  await client.consume(QUEUE, shopHandlers(QUEUE, say), { backoff: (attempt) => attempt * 150 });
  await client
    .producer(QUEUE)
    .sendBatch([
      Welcome({ to: 'new@example.com', plan: 'pro' }),
      Reminder({ to: 'idle@example.com' }, { delay: '1s' }),
      Charge({ order: 'A-1', cents: 4200 }),
      Ship({ order: 'B-2', country: 'NZ' }),
    ]);
  say('sent 4 messages; the reminder is delayed by 1 s');
  await idle();

  const { dead } = client.queue(QUEUE);
  for await (const { body, failure } of dead.list()) say(`dead (${failure.reason}): ${JSON.stringify(body)}`);
  countries.add('NZ');
  say('found a carrier for NZ, so redriving the dead letter');
  const shipped = new Promise((resolve) => client.on('acked', resolve));
  await dead.redrive({ where: (letter) => letter.type === Ship.type });
  await shipped;
}

async function workThrough(client: Client, path: string, idle: () => Promise<void>): Promise<void> {
  await client.consume(QUEUE, ({ type, body }) => say(`handled ${type ?? 'untyped'} ${JSON.stringify(body)}`));
  const producer = client.producer(QUEUE);
  const counts = { handled: 0, refused: 0 };
  client.on('acked', () => counts.handled++);
  const refuse = (number: number, problem: string) => {
    console.error(`${path}, line ${number}: ${problem}`);
    counts.refused++;
    process.exitCode = 1;
  };
  const sends: Promise<unknown>[] = [];
  for await (const line of readMessages(path)) {
    if ('problem' in line) refuse(line.number, line.problem);
    else sends.push(producer.send(line.message).catch((error) => refuse(line.number, describeError(error))));
    if (sends.length >= MOST_UNCONFIRMED) await Promise.all(sends.splice(0));
  }
  await Promise.all(sends);
  await idle();
  say(`${counts.handled} messages handled, ${counts.refused} lines refused`);
}

async function main(file: string | undefined): Promise<void> {
  const client = await connect(process.env.ACKORD_URL || 'memory://');
  try {
    say(`connected to ${client.backend}`);
    const idle = follow(client);
    // npm runs a script in the package's folder, and the path is relative to the user's.
    await (file ? workThrough(client, resolve(process.env.INIT_CWD ?? '', file), idle) : tour(client, idle));
    const { ready, delayed, active, dead } = await client.queue(QUEUE).stats();
    say(`left in the queue: ${ready} ready, ${delayed} delayed, ${active} active, ${dead} dead`);
  } finally {
    await client.close();
  }
}

main(process.argv[2]).catch((error) => {
  console.error(describeError(error));
  process.exitCode = 1;
});
