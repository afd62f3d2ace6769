import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { sleep, systemClock } from '@ackord/core';
import { EXIT } from '../output.ts';
import { type Order, onStopSignals, RELEASE_GRACE } from './signals.ts';

const RESTART_PAUSE = 1000;

/** Runs this same command in `count` processes. One that dies is replaced, unless none has ever started. */
export async function supervise(count: number): Promise<void> {
  const [, program = '', ...args] = process.argv;
  const children = new Set<ChildProcess>();
  const stopping = new AbortController();
  let hasWorked = false;

  const order = (order: Order) => {
    stopping.abort();
    for (const child of children) child.send(order, () => {});
  };
  onStopSignals(
    () => order('stop'),
    (exitCode) => {
      process.exitCode = exitCode;
      order('stop now');
      // A worker whose event loop is blocked hears no order.
      setTimeout(() => {
        for (const child of children) child.kill('SIGKILL');
      }, 2 * RELEASE_GRACE).unref();
    },
  );

  const keepOneRunning = async () => {
    while (!stopping.signal.aborted) {
      const child = fork(program, [...args, '--supervised']);
      children.add(child);
      child.on('message', (news) => {
        hasWorked ||= news === 'working';
        // It may not have been listening yet when the order went out.
        if (stopping.signal.aborted) child.send('stop', () => {});
      });
      const [code, signal] = await once(child, 'exit');
      children.delete(child);
      if (stopping.signal.aborted) {
        if (code) process.exitCode ??= code;
      } else if (hasWorked) {
        console.error(`Process ${child.pid} ended with ${code ?? signal}. Starting another.`);
        await sleep(systemClock, RESTART_PAUSE, stopping.signal);
      } else {
        process.exitCode = code || EXIT.failed;
        order('stop');
      }
    }
  };
  await Promise.all(Array.from({ length: count }, keepOneRunning));
}
