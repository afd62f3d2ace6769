// Kestrel's five load tests. A queue's `reader()` gives `take()`, which waits for a message and resolves to
// `{ body, ack(), abandon() }`, or to nothing once `close()` was called.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Tally } from '../harness/tally.mjs';
import { expectSize, inParallel } from './steps.mjs';

/** Whether `n` is one of an evenly spread `share` of all numbers. */
const isPicked = (n, share) => Math.floor((n + 1) * share) > Math.floor(n * share);

/**
 * Reads `count` messages with `readers` loops, and checks that each is confirmed once and arrives as it was sent.
 * The first time that a reader gets one of the `killShare` it is closed and replaced; one of the `dropShare` it leaves
 * unconfirmed. `beside` runs meanwhile.
 */
async function readAll(context, beside) {
  const { worker, name, count, readers, bodyOf, killShare = 0, dropShare = 0 } = context;
  const queue = await worker.queue(name);
  const tally = new Tally(count);
  const spoiled = new Set();
  const open = Array.from({ length: readers }, () => queue.reader());
  async function loop(_, index) {
    for (let delivery = await open[index].take(); delivery; delivery = await open[index].take()) {
      const { n } = delivery.body;
      expectBody(delivery.body, bodyOf(n));
      if (isPicked(n, killShare + dropShare) && !spoiled.has(n)) {
        spoiled.add(n);
        if (dropShare) delivery.abandon();
        else {
          const killed = open[index];
          open[index] = queue.reader();
          await killed.close();
        }
      } else {
        await delivery.ack();
        tally.add(n);
      }
    }
  }
  const loops = Promise.all(open.map(loop));
  const closeAll = () => Promise.all(open.map((reader) => reader.close()));
  await Promise.race([Promise.all([beside?.(), tally.all()]), loops]).finally(closeAll);
  await loops;
  tally.verify(await queue.size());
}

function expectBody(body, sent) {
  for (const key in sent) if (body[key] !== sent[key]) throw new Error(`message ${sent.n} has the wrong ${key}`);
}

const putAll = (queue, { callers, count, bodyOf }) => inParallel(callers, count, (n) => queue.send(bodyOf(n)));

/** Clients each put their share, awaiting every put. Reading it all back is not timed. */
export async function putMany(context) {
  const { sender, name, count, timed } = context;
  const queue = await sender.queue(name);
  const time = await timed(() => putAll(queue, context));
  await readAll(context);
  return { ...time, count };
}

/** One slow producer, and many consumers that wait, some of which are killed. */
export async function manyClients(context) {
  const { sender, name, count, bodyOf, pauseMs, timed } = context;
  const queue = await sender.queue(name);
  async function produce() {
    for (let n = 0; n < count; n++) {
      await sleep(pauseMs);
      await queue.send(bodyOf(n));
    }
  }
  return { ...(await timed(() => readAll(context, produce))), count };
}

/** Producers and consumers run together. */
export async function flood(context) {
  const { sender, name, count, timed } = context;
  const queue = await sender.queue(name);
  return { ...(await timed(() => readAll(context, () => putAll(queue, context)))), count };
}

/** Keeps the reader `count` messages behind the writer, cycle after cycle, and checks the order. */
export async function packing({ sender, worker, name, count, cycles, pauseMs, bodyOf, timed }) {
  const queue = await sender.queue(name);
  let written = 0;
  let expected = 0;
  async function write() {
    for (let left = count; left > 0; left--) await queue.send(bodyOf(written++));
  }
  async function read() {
    const reader = (await worker.queue(name)).reader();
    try {
      for (let left = count; left > 0; left--) {
        const { body, ack } = await reader.take();
        assert.equal(body.n, expected, `message ${body.n} came in place of ${expected}`);
        expectBody(body, bodyOf(expected++));
        await ack();
      }
    } finally {
      await reader.close();
    }
  }
  const time = await timed(async () => {
    await write();
    for (let cycle = 0; cycle < cycles; cycle++) {
      await Promise.all([write(), read()]);
      await sleep(pauseMs);
    }
    await read();
  });
  await expectSize(queue, 0);
  return { ...time, count: written };
}

/** Readers never confirm some of what they take. All must be confirmed in the end. */
export async function leakyReader(context) {
  const { sender, name, count, timed } = context;
  await putAll(await sender.queue(name), context);
  return { ...(await timed(() => readAll(context))), count };
}
