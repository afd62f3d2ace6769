// Workloads that need more processes than the trial's own.
import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startChild } from '../harness/child.mjs';
import { median } from '../harness/meter.mjs';
import { commandPath } from '../harness/product.mjs';
import { drain } from './basic.mjs';
import { expectSize, fill } from './steps.mjs';

const script = (name) => new URL(`./${name}.mjs`, import.meta.url);

/** Consumer processes last as long as the trial, so that its first rounds warm them up. */
let children;

async function consumerProcesses(tally, { name, processes, node, trial }) {
  children ??= Array.from({ length: processes }, () => startChild(script('consumer-process'), trial, { node }));
  const orderAll = (message) =>
    Promise.all(
      children.map((child) => {
        child.process.send(message);
        return child.next(({ handled }) => !handled);
      }),
    );
  function count({ handled = [] }) {
    for (const n of handled) tally.add(n);
  }
  await orderAll({ order: 'prepare', name });
  for (const child of children) child.process.on('message', count);
  return {
    start: () => orderAll({ order: 'start' }),
    async stop() {
      this.peakMb = Math.max(...(await orderAll({ order: 'stop' })).map(({ peakMb }) => peakMb));
      for (const child of children) child.process.off('message', count);
    },
  };
}

/** Drains with `processes` that only ever consume, so their memory is a consumer's. No other can reach `memory:`. */
export function drainElsewhere(context) {
  if (context.trial.backend === 'memory') return drain(context);
  return drain({ ...context, consumerFor: (tally) => consumerProcesses(tally, context) });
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
  const time = await timed(() => ackord(trial, 'move', name, '--to', trial.url, '--to-queue', `${name}_moved`));
  await expectSize(source, 0);
  await expectSize(await sender.queue(`${name}_moved`), count);
  return { ...time, count, peakMb: Number.NaN };
}
