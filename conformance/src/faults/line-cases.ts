import { equal } from '../harness/checks.ts';
import { type FaultCase, plans } from './case.ts';
import { PRODUCER } from './history.ts';
import type { FaultProxy } from './proxy.ts';
import { QUEUE, type Rig } from './rig.ts';

/** A call may take several exchanges, so each of the first few is lost in turn. */
const REPLIES = [1, 2, 3];

/** Cuts a connection in place of the `nth` reply from now, and resolves then. */
function loseReply(line: FaultProxy, nth: number): Promise<void> {
  return new Promise((resolve) => {
    let count = 0;
    line.onReply = (_, link) => {
      if (++count < nth) return;
      line.onReply = undefined;
      link.dropReply();
      resolve();
    };
  });
}

/** Keeps sending until the loss has happened, since not every store answers that often unasked. */
async function sendThrough(rig: Rig, loss: Promise<void>): Promise<void> {
  let isLost = false;
  void loss.then(() => (isLost = true));
  await rig.until('a reply to lose', async () => {
    await rig.send(plans(3));
    return isLost;
  });
}

export const lineCases: FaultCase[] = [
  {
    law: 1,
    title: 'sends whose replies are lost resolve, keep their order, and are stored once if the store has tokens',
    lease: 1000,
    timed: true,
    async run(rig) {
      const line = await rig.line(PRODUCER);
      await rig.send(plans(1));
      for (const nth of REPLIES)
        await rig.during('dropped reply', PRODUCER, () => sendThrough(rig, loseReply(line, nth)));
      equal(
        rig.sends.filter(({ fate }) => fate !== 'stored'),
        [],
        'the sends that failed',
      );
      const { ready } = await (await rig.client()).queue(QUEUE).stats();
      if (rig.guarantees.sendTokens) equal(ready, rig.sends.length, 'the number stored');
      await rig.start('worker', { concurrency: 1 });
      await rig.verify({ serial: true });
    },
  },
  {
    law: 2,
    title: 'claims and acks whose replies are lost lose nothing, and spend no attempt',
    lease: 1000,
    timed: true,
    async run(rig) {
      const worker = await rig.start('worker');
      const line = await rig.line('worker');
      for (const nth of REPLIES) {
        await rig.during('dropped reply', 'worker', () => sendThrough(rig, loseReply(line, nth)));
        await rig.verify();
      }
      await rig.during('dropped reply', 'worker', async () => {
        // A store that takes each cut for a death would soon call these poison, though no handler has seen them.
        line.onReply = (_, link) => void link.dropReply();
        const before = line.opened;
        await rig.send(plans(3));
        await rig.sleep(2000);
        await rig.until('it to reconnect', () => line.opened > before);
        line.onReply = undefined;
      });
      await rig.verify();
      await rig.during('dropped reply', 'worker', async () => {
        // With its slots full it claims no more, so the next replies are to its acks and retries.
        const before = worker.runs.length;
        await rig.send([...plans(5, { work: 150 }), ...plans(5, { work: 150, fails: 1 })]);
        await rig.until('the handlers to start', () => worker.runs.length >= before + 10);
        line.dropReplies();
        await rig.until('the handlers to end', () => worker.runs.every((run) => run.endedAt));
      });
      await rig.verify();
    },
  },
  {
    law: 14,
    title: 'a producer and an idle worker whose connections are half-open for good carry on, and become prompt again',
    slow: true,
    timed: true,
    takes: 60_000,
    async run(rig) {
      const worker = await rig.start('worker');
      const deliver = async () => {
        await rig.send(plans(1));
        const elapsed = rig.stopwatch();
        const hasRun = () => worker.runs.some(({ n }) => n === rig.sends.length - 1);
        await rig.until('the message to run', hasRun);
        return elapsed();
      };
      await deliver();
      await rig.verify();
      await rig.during('half-open', 'worker', async () => {
        for (const name of ['worker', PRODUCER]) (await rig.line(name)).halfOpen();
        await deliver();
      });
      // Polling alone would get one in time now and then, but not five after an idle spell each.
      const elapsed = rig.stopwatch();
      for (let prompt = 0; prompt < 5; prompt = (await deliver()) < 100 ? prompt + 1 : 0) {
        rig.inTime(elapsed(), 45_000, 'wake-ups to work again');
        await rig.sleep(1700);
      }
      equal(
        rig.sends.filter(({ fate }) => fate !== 'stored'),
        [],
        'the sends that failed',
      );
      await rig.verify();
    },
  },
];
