import { check, equal } from '../harness/checks.ts';
import { type FaultCase, plans } from './case.ts';
import type { Rig } from './rig.ts';
import { storm } from './storm.ts';
import type { WorkerProcess } from './worker.ts';

const CLOSE_TIMEOUT = 300;
/** A stop waits 2 s for a failing store, and the rest is for closing sockets and for Node to end. */
const EXIT_WITHIN = CLOSE_TIMEOUT + 2000 + 1500;

async function expectExit(rig: Rig, worker: WorkerProcess, bound: number): Promise<void> {
  const elapsed = rig.stopwatch();
  await rig.until('the process to exit by itself', () => worker.ending !== undefined);
  equal(worker.ending, 0, `the exit code of a worker that printed "${worker.output}"`);
  rig.inTime(elapsed(), bound, 'the exit');
}

/** A worker with handlers that never end is closed twice within `trouble`, and another then finishes its messages. */
async function closeIn(rig: Rig, trouble: (close: () => void, exit: () => Promise<void>) => Promise<void>) {
  await rig.send(plans(5, { trapped: true }));
  const worker = await rig.start('worker', { trap: 'hang' });
  await rig.until('the handlers to start', () => worker.runs.length === 5);
  const close = () => {
    worker.close(60_000);
    worker.close(CLOSE_TIMEOUT);
  };
  await trouble(close, () => expectExit(rig, worker, EXIT_WITHIN));
  await rig.start('heir');
  await rig.verify();
}

function idleThrough(seconds: number): FaultCase {
  return {
    law: 'consuming',
    title: `an idle worker is unhealthy while its store is down for ${seconds} s, and then resumes within 3 s`,
    slow: true,
    alone: true,
    timed: true,
    takes: seconds * 1000,
    async run(rig) {
      const worker = await rig.start('worker');
      await rig.client();
      await rig.outage(async () => {
        await rig.sleep(seconds * 1000);
        equal(await worker.isHealthy(), false, 'its health');
      });
      const elapsed = rig.stopwatch();
      await rig.send(plans(1));
      await rig.until('the message to run', () => worker.runs.length > 0);
      rig.inTime(elapsed(), 3000, 'the run');
      await rig.until('it to be healthy', () => worker.isHealthy());
      await rig.verify();
    },
  };
}

export const outageCases: FaultCase[] = [
  {
    law: 15,
    title: 'a closed worker exits by itself though the store is silent and its handlers never end',
    lease: 1000,
    timed: true,
    run: (rig) =>
      closeIn(rig, (close, exit) =>
        rig.during('stall', 'worker', async () => {
          const line = await rig.line('worker');
          line.stall();
          close();
          await exit();
          line.heal();
        }),
      ),
  },
  ...(['before', 'during'] as const).map(
    (when): FaultCase => ({
      law: 15,
      title: `a worker exits by itself though the store is killed ${when} its close, with default settings`,
      slow: true,
      alone: true,
      timed: true,
      takes: 40_000,
      run: (rig) =>
        closeIn(rig, (close, exit) => {
          if (when === 'during') close();
          return rig.outage(() => {
            if (when === 'before') close();
            return exit();
          });
        }),
    }),
  ),
  ...(['refuse', 'stall'] as const).map(
    (trouble): FaultCase => ({
      law: 15,
      title: `connect fails within 10 s if the store ${trouble}s every connection, and the process exits by itself`,
      slow: true,
      timed: true,
      async run(rig) {
        const line = await rig.line('worker');
        line[trouble]();
        const worker = await rig.spawn('worker', { givesUp: true });
        await rig.until('a try to connect', () => line.opened > 0);
        await expectExit(rig, worker, 11_000);
        const [headline = ''] = worker.output.split('\n');
        check(/^UnavailableError.*127\.0\.0\.1/.test(headline), 'an UnavailableError that names the host', headline);
      },
    }),
  ),
  ...[1, 10, 60].map(idleThrough),
  {
    law: 2,
    title:
      'with the store killed for 3 s under load, every send resolves and every message runs, with default settings',
    slow: true,
    alone: true,
    takes: 60_000,
    async run(rig) {
      const workers = await Promise.all([rig.start('worker 1'), rig.start('worker 2')]);
      let isSending = true;
      const senders = plans(16).map(async () => {
        while (isSending) await Promise.all([rig.send([{ work: 5 }]), rig.sleep(5)]);
      });
      const progress = async () => {
        const goals = workers.map(({ runs }) => runs.length + 300);
        await rig.until('both workers to work', () =>
          workers.every(({ runs }, index) => runs.length > (goals[index] ?? 0)),
        );
      };
      const trial = async () => {
        await progress();
        await rig.outage(() => rig.sleep(3000));
        await progress();
      };
      await Promise.all([...senders, trial().finally(() => (isSending = false))]);
      equal(
        rig.sends.filter(({ fate }) => fate !== 'stored'),
        [],
        'the sends that failed',
      );
      await rig.verify();
    },
  },
  {
    law: 2,
    title: 'a storm of every kind of fault, the killing of the store among them, breaks no law',
    lease: 700,
    alone: true,
    async run(rig) {
      await storm(rig, { seed: 1, messages: 2000, workers: 2, faults: 8 });
      await rig.verify();
    },
  },
];
