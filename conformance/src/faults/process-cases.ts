import { between, check, equal, like } from '../harness/checks.ts';
import { alsoWithDefaults, type FaultCase, plans } from './case.ts';
import { sharedNow } from './history.ts';
import { QUEUE, type Rig } from './rig.ts';
import { seeded } from './storm.ts';
import type { WorkerProcess } from './worker.ts';

const POISON_LAPSES = 5;

async function waitForLease(rig: Rig, what: string, probe: () => boolean): Promise<void> {
  const elapsed = rig.stopwatch();
  await rig.until(what, async () => {
    while (!probe() && elapsed() < rig.lease) await rig.sleep(10);
    return probe();
  });
}

/** The first worker stops for two leases with three messages, which will succeed, fail and die, and then goes on. */
async function outlastLease(rig: Rig, first: WorkerProcess, stop: () => void): Promise<void> {
  const second = await rig.during('freeze', first.name, async () => {
    stop();
    const [second] = await Promise.all([rig.start('second'), rig.sleep(rig.lease * 2)]);
    const confirmed = () => second.runs.filter((run) => run.confirmedAt).length;
    if (rig.has('lapses')) await rig.until('the second worker to finish them', () => confirmed() === 4, confirmed);
    else equal(second.runs, [], 'the runs elsewhere while the connections stay open');
    first.thaw();
    return second;
  });
  const isOver = () => first.runs.every((run) => run.endedAt && (run.lostAt ?? run.confirmedAt));
  await rig.until('the first worker to learn how its runs ended', isOver, () => first.runs);
  await rig.verify();
  const confirmed = [...first.runs, ...second.runs].filter((run) => run.confirmedAt);
  equal(confirmed.map(({ n, attempt }) => `${n}#${attempt}`).sort(), ['0#1', '1#1', '1#2', '2#1'], 'the outcomes');
  like(await (await rig.client()).queue(QUEUE).stats(), { dead: 1 }, 'the counts');
}

/** Ways to keep a worker from its store until `meanwhile` has ended, which its process survives. */
const SEPARATIONS: Record<string, (rig: Rig, worker: WorkerProcess, meanwhile: () => Promise<void>) => Promise<void>> =
  {
    'its worker is frozen': (rig, worker, meanwhile) =>
      rig.during('freeze', worker.name, async () => {
        worker.freeze();
        await meanwhile();
        worker.thaw();
      }),
    'its connections stall': (rig, worker, meanwhile) =>
      rig.during('stall', worker.name, async () => {
        const line = await rig.line(worker.name);
        line.stall();
        await meanwhile();
        line.heal();
      }),
    'the store is down': (rig, _, meanwhile) => rig.outage(meanwhile),
  };

const threeOutcomes = (plan: object) => [plan, { ...plan, fails: 1 }, { ...plan, doomed: true }];

export const processCases: FaultCase[] = [
  ...alsoWithDefaults(
    {
      law: 7,
      title: "a killed worker's running and prefetched messages run again within a lease and a second",
      lease: 1000,
      timed: true,
      async run(rig) {
        const victim = await rig.start('victim', { trap: 'hang' });
        // The heir waits behind a closed line, so that its start-up is not timed.
        const [heir, line] = [await rig.start('heir'), await rig.line('heir')];
        await rig.during('cut', 'heir', async () => {
          line.refuse();
          // Quick messages make the victim claim ahead, and then ten that never end fill it.
          await rig.send([...plans(300), ...plans(60, { trapped: true })]);
          const hung = () => victim.runs.filter(({ n }) => n >= 300).length;
          await rig.until('ten handlers to hang', () => hung() === 10, hung);
          await rig.during('kill', 'victim', () => victim.kill());
          line.heal();
        });
        const elapsed = rig.stopwatch();
        await waitForLease(
          rig,
          'the heir to run all 60',
          () => new Set(heir.runs.filter(({ n }) => n >= 300).map(({ n }) => n)).size === 60,
        );
        rig.inTime(elapsed(), rig.lease + 1000, 'their return');
        await rig.verify();
      },
    },
    40_000,
  ),
  ...alsoWithDefaults(
    {
      law: 17,
      title: 'a message that kills every process that runs it becomes a dead letter, and its nine neighbours finish',
      needs: ['lapses'],
      lease: 500,
      timed: true,
      async run(rig) {
        const neighbour = { work: 100 };
        await rig.send([...plans(4, neighbour), { trapped: true, doomed: true }, ...plans(5, neighbour)]);
        const queue = (await rig.client()).queue(QUEUE);
        for (let deaths = 0; ; deaths++) {
          check(deaths <= POISON_LAPSES, `a dead letter after ${POISON_LAPSES} deaths`, await queue.stats());
          const worker = await rig.spawn('worker', { trap: 'kill' });
          while (worker.ending === undefined && (await queue.stats()).dead === 0) await rig.sleep(50);
          if (worker.ending === undefined) break;
          equal(worker.ending, 'SIGKILL', `the end of a worker that printed "${worker.output}"`);
          const from = worker.runs.at(-1)?.startedAt ?? 0;
          rig.faults.push({ kind: 'kill', target: worker.name, from, to: sharedNow() });
        }
        await rig.verify();
        equal(rig.runs.filter(({ n }) => n === 4).length, POISON_LAPSES, 'the runs of the killer');
        for await (const letter of queue.dead.list()) like(letter.failure, { reason: 'poison' }, 'the failure');
      },
    },
    200_000,
  ),
  ...Object.entries(SEPARATIONS).map(
    ([separation, separate]): FaultCase => ({
      law: 17,
      title: `a long handler is no poison, though five times in a row ${separation} for longer than the lease`,
      needs: ['lapses'],
      lease: 1000,
      slow: true,
      timed: true,
      takes: 60_000,
      async run(rig) {
        await rig.send([{ trapped: true }]);
        const worker = await rig.start('worker', { trap: 'hang' });
        const hasRun = (times: number) =>
          rig.until(
            `run ${times}`,
            () => worker.runs.length >= times,
            () => worker.runs,
          );
        for (let lapses = 0; lapses < POISON_LAPSES; lapses++) {
          await hasRun(lapses + 1);
          await separate(rig, worker, () => rig.sleep(rig.lease * 1.5));
        }
        await hasRun(POISON_LAPSES + 1);
        await rig.during('kill', 'worker', () => worker.kill());
        await rig.start('heir');
        await rig.verify();
      },
    }),
  ),
  {
    law: 8,
    title: 'a worker that blocks its event loop for two leases keeps its messages, or its results count for nothing',
    lease: 1000,
    timed: true,
    async run(rig) {
      await rig.send(threeOutcomes({ trapped: true }));
      const first = await rig.spawn('first', { trap: 'block' });
      await rig.until('the handlers to start', () => first.runs.length > 0);
      await outlastLease(rig, first, () => {});
    },
  },
  {
    law: 8,
    title: 'a worker that is frozen for two leases keeps its messages, or its results count for nothing',
    lease: 3000,
    slow: true,
    timed: true,
    async run(rig) {
      await rig.send(threeOutcomes({ work: 1500 }));
      const first = await rig.start('first');
      await rig.until('the handlers to start', () => first.runs.length === 3);
      await outlastLease(rig, first, () => first.freeze());
    },
  },
  {
    law: 'schedules',
    title: 'four processes that register one schedule and are killed 50 times send each tick once',
    needs: ['registry'],
    slow: true,
    alone: true,
    takes: 180_000,
    async run(rig) {
      const random = seeded(21);
      const start = (seat: number) => rig.start(`worker ${seat}`, { ticksTo: 'ticks' });
      const workers = await Promise.all([0, 1, 2, 3].map(start));
      /** From the last death to the next start, each time that all four were down. */
      const gaps: [number, number][] = [];
      const began = Date.now();
      for (let kills = 0, round = 1; kills < 50; round++) {
        const seats = round % 8 === 0 ? [0, 1, 2, 3] : [Math.floor(random() * 4)];
        // Within a few milliseconds of a tick, to catch a process that is sending it.
        await rig.sleep(1000 - (Date.now() % 1000) + random() * 6);
        const killedAt = Date.now();
        await Promise.all(seats.map((seat) => workers[seat]?.kill()));
        if (seats.length > 1) await rig.sleep(2500);
        for (const [index, worker] of (await Promise.all(seats.map(start))).entries())
          workers[seats[index] ?? 0] = worker;
        if (seats.length > 1) gaps.push([killedAt - 1000, Date.now()]);
        kills += seats.length;
      }
      const ended = Date.now();
      const ticks: number[] = [];
      await (await rig.client()).consume('ticks', ({ dueAt }) => void ticks.push(Number(dueAt)));
      await rig.until('a tick after the last restart', () => ticks.some((tick) => tick > ended));
      for (let tick = Math.ceil(began / 1000) * 1000; tick < ended; tick += 1000) {
        const least = gaps.some(([from, to]) => tick >= from && tick <= to) ? 0 : 1;
        between(
          ticks.filter((each) => each === tick).length,
          least,
          1,
          `the messages of the tick at ${tick - began} ms`,
        );
      }
    },
  },
];
