import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { test, vi } from 'vitest';
import { chosen, serverFor } from '../support.ts';

const SECONDS = Number(process.env.ACKORD_CHAOS_SOAK_SECONDS ?? 600);
const SAMPLES = 100;
/**
 * How far the lowest sample may rise from the third fifth of the run to the last: the heap in KiB, and counts. A leak lifts
 * the lowest, while a passing backlog does not.
 */
const SLACK = { heap: 150, timers: 5, connections: 20 };
/** Machine code is part of the heap, and V8 would go on making more of it for longer than the run lasts. */
const NO_COMPILING = ['--max-opt=0', '--no-flush-bytecode', '--no-lazy-feedback-allocation'];

vi.setConfig({ maxConcurrency: 10 });

test.concurrent.for(['memory', ...chosen()])(
  `%s: heap, timers and connections level off over ${SECONDS} s`,
  { timeout: SECONDS * 2000 + 60_000 },
  async (backend, context) => {
    const { expect, onTestFinished } = context;
    const server = backend === 'memory' ? undefined : await serverFor(backend, context);
    const child = fork(new URL('./soak-program.ts', import.meta.url), [server?.proxyUrl ?? 'memory://'], {
      execArgv: [...process.execArgv, '--expose-gc', ...NO_COMPILING],
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const exited = once(child, 'exit');
    const answer = async () => {
      const [first] = await Promise.race([once(child, 'message'), exited]);
      expect(child.exitCode, 'the exit code of a process that should be running').toBeNull();
      return first;
    };
    await answer();

    const samples = [];
    while (samples.length < SAMPLES) {
      await sleep((SECONDS * 1000) / SAMPLES);
      child.send('sample');
      samples.push({ ...(await answer()), connections: server?.proxy.links.size ?? 0 });
      if (samples.length % 5 === 0) server?.proxy.cut();
    }
    child.disconnect();

    const fifths = (field) =>
      [0, 1, 2, 3, 4].map((fifth) =>
        Math.min(...samples.slice(fifth * 20, fifth * 20 + 20).map((each) => each[field])),
      );
    const levels = Object.keys(SLACK).map((field) => `${field} ${fifths(field).join(', ')}`);
    console.log(`${backend}, ${samples.at(-1).handled} messages, lowest of each fifth: ${levels.join('; ')}`);
    expect(samples.at(-1).handled - samples.at(-21).handled, 'handled in the last fifth').toBeGreaterThan(SECONDS * 10);
    for (const [field, slack] of Object.entries(SLACK)) {
      const [, , middle, , last] = fifths(field);
      expect.soft(last - middle, `the rise in ${field}`).toBeLessThan(slack);
    }
    expect(await exited).toEqual([0, null]);
  },
);
