import { setTimeout as sleep } from 'node:timers/promises';
import { median } from '../harness/meter.mjs';
import { Tally } from '../harness/tally.mjs';
import { analyze, consumeAll, consumerOf, counting, expectSize, fill, inAnHour, inParallel } from './steps.mjs';

/**
 * Empties a filled queue, or stops after `timeLimit` seconds. `delayedShare` adds messages that are not due for an hour.
 * `handlerOf` makes the handler, or `consumerFor` the whole consumer.
 */
export async function drain(context) {
  const { sender, name, count, timed, trial, settleMs, timeLimit, delayedShare = 0, handlerOf = counting } = context;
  const { consumerFor = (tally) => consumerOf(context, handlerOf(tally, context)) } = context;
  const queue = await sender.queue(name);
  const delayed = count * delayedShare;
  await fill(queue, { ...context, count: delayed, optionsOf: inAnHour });
  await fill(queue, context);
  await Promise.all([analyze(trial), sleep(settleMs)]);
  const stats = context.timesStats && (await timed(() => expectSize(queue, count + delayed)));

  const tally = new Tally(count);
  const consumer = await consumerFor(tally);
  const limit = timeLimit && setTimeout(() => tally.giveUp(), timeLimit * 1000);
  const time = await timed(() => consumeAll(consumer, tally));
  clearTimeout(limit);
  tally.verify((await queue.size()) - delayed);
  return { ...time, count: tally.handled, peakMb: consumer.peakMb, statsMs: stats && stats.seconds * 1000 };
}

/** Callers each await single sends while one consumer works. */
export async function flood(context) {
  const { sender, name, count, callers, bodyOf, timed } = context;
  const queue = await sender.queue(name);
  const tally = new Tally(count);
  const consumer = await consumerOf(context, counting(tally, context));
  await consumer.start();
  const time = await timed(async () => {
    await inParallel(callers, count, (n) => queue.send(bodyOf(n)));
    // The wait for a last poll would weigh heavily on so short a run.
    consumer.wake?.();
    await tally.all();
    await consumer.stop();
  });
  tally.verify(await queue.size());
  return { ...time, count };
}

/** Callers each await single sends. */
export async function send({ sender, name, count, callers, bodyOf, timed }) {
  const queue = await sender.queue(name);
  const time = await timed(() => inParallel(callers, count, (n) => queue.send(bodyOf(n))));
  await expectSize(queue, count);
  return { ...time, count };
}

/** Batches, one after another. */
export async function bulk(context) {
  const { sender, name, count, timed } = context;
  const queue = await sender.queue(name);
  const time = await timed(() => fill(queue, context));
  await expectSize(queue, count);
  return { ...time, count };
}

/** The median milliseconds from calling send to the handler starting, with the consumer idle each time. */
export async function latency(context) {
  const { sender, name, count, bodyOf, timed } = context;
  const queue = await sender.queue(name);
  const tally = new Tally(count);
  let arrived;
  const consumer = await consumerOf(context, async ({ n }) => {
    arrived(performance.now());
    tally.add(n);
  });
  await consumer.start();
  await sleep(50);
  const delays = [];
  const time = await timed(async () => {
    for (let n = 0; n < count; n++) {
      const arrival = new Promise((resolve) => {
        arrived = resolve;
      });
      const start = performance.now();
      const [end] = await Promise.all([arrival, queue.send(bodyOf(n))]);
      delays.push(end - start);
      await sleep(5);
    }
  });
  await consumer.stop();
  tally.verify(await queue.size());
  return { ...time, count, value: median(delays) };
}
