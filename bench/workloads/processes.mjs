// Workloads that need more processes than the trial's own.
import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startChild } from '../harness/child.mjs';
import { median } from '../harness/meter.mjs';
import { commandPath } from '../harness/product.mjs';
import { Tally } from '../harness/tally.mjs';
import { analyze, expectSize, fill } from './steps.mjs';

const script = (name) => new URL(`./${name}.mjs`, import.meta.url);

/**
 * Drains a queue with `processes` consumers that have never done anything else, so their memory is a consumer's alone.
 * `delayed` more messages are not due for an hour. Also times counting the full queue.
 */
export async function drainElsewhere(context) {
  const { sender, name, count, processes, delayed = 0, timed, trial } = context;
  const queue = await sender.queue(name);
  await fill(queue, { ...context, count: delayed, optionsOf: () => ({ delay: 3_600_000 }) });
  await fill(queue, context);
  await analyze(trial);
  const statsTimes = [];
  for (let tries = 0; tries < 3; tries++)
    statsTimes.push((await timed(() => expectSize(queue, count + delayed))).seconds);

  const tally = new Tally(count);
  const children = Array.from({ length: processes }, () => startChild(script('consumer-process'), { trial, name }));
  const tell = (order) =>
    Promise.all(
      children.map(async (child) => {
        child.process.send(order);
        for (;;) {
          const message = await child.next();
          if (!message.handled) return message;
        }
      }),
    );
  await Promise.all(children.map((child) => child.next()));
  for (const child of children) {
    child.process.on('message', ({ handled = [] }) => {
      for (const n of handled) tally.add(n);
    });
  }
  let reports;
  const time = await timed(async () => {
    await tell('start');
    await tally.all();
    reports = await tell('stop');
  });
  for (const child of children) child.process.disconnect();
  tally.verify((await queue.size()) - delayed);
  const peakMb = Math.max(...reports.map((report) => report.peakMb));
  return { ...time, count, peakMb, statsMs: median(statsTimes) * 1000 };
}

/** The median milliseconds from starting a process to its first send being stored, on a store that is set up. */
export async function firstSend({ sender, name, count, timed, trial }) {
  const queue = await sender.queue(name);
  const times = [];
  const peaks = [];
  const time = await timed(async () => {
    for (let n = 0; n < count; n++) {
      const start = performance.now();
      const child = startChild(script('sender-process'), { trial, name });
      peaks.push((await child.next()).peakMb);
      times.push(performance.now() - start);
      await child.ended;
    }
  });
  if (trial.backend !== 'memory') await expectSize(queue, count);
  return { ...time, count, value: median(times), peakMb: median(peaks) };
}

const ackord = ({ url }, ...args) =>
  promisify(execFile)(process.execPath, [commandPath(), ...args], { env: { ...process.env, ACKORD_URL: url } });

/** `ackord send --file`, from its start to its exit. */
export async function commandSend({ sender, name, count, bodyOf, timed, trial }) {
  const folder = await mkdtemp(join(tmpdir(), 'ackord-bench-'));
  try {
    const file = join(folder, 'messages.jsonl');
    await writeFile(file, Array.from({ length: count }, (_, n) => `${JSON.stringify(bodyOf(n))}\n`).join(''));
    const time = await timed(() => ackord(trial, 'send', name, '--file', file));
    await expectSize(await sender.queue(name), count);
    return { ...time, count, peakMb: Number.NaN };
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** `ackord move` from one queue to another, from its start to its exit. */
export async function commandMove(context) {
  const { sender, name, count, timed, trial } = context;
  const source = await sender.queue(name);
  await fill(source, context);
  const time = await timed(() => ackord(trial, 'move', name, `${name}_moved`));
  await expectSize(source, 0);
  await expectSize(await sender.queue(`${name}_moved`), count);
  return { ...time, count, peakMb: Number.NaN };
}
