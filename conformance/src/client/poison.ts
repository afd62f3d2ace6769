import type { Message } from '@ackord/core';
import { casesOf } from '../case.ts';
import { equal, labels, onceEach, times } from '../harness/checks.ts';
import { aborted, Gate, Inbox } from '../harness/inbox.ts';
import { join, type Peer } from '../harness/peer.ts';
import { QUEUE, type Trial } from '../harness/trial.ts';

const LEASE = 300;
const ALIBIS = 'ackord.alibis';

/** Lets the first message of the queue lapse that many times, as consumers that die would. */
async function lapse(t: Trial, count: number, queue = QUEUE): Promise<void> {
  const store = (await t.open()).on(queue);
  for (let lapses = 0; lapses < count; lapses++) {
    await store.take(1, { lease: 100 });
    await store.lapse();
  }
  await store.close();
}

/** Cuts a consumer off in mid-handler until its lease has lapsed. It then stops, and its process lives on. */
async function outlive(t: Trial, peer: Peer, observer: Peer, queue = QUEUE): Promise<void> {
  const seen = await peer.consume((_, { signal }) => aborted(signal), { lease: LEASE }, queue);
  await seen.count(1);
  peer.line.cut();
  const stopped = seen.consumer.stop();
  await observer.settled({ ready: 1 }, queue);
  const sends = peer.line.calls.send;
  peer.line.restore();
  await stopped;
  await t.until('it to tell the store that it lived', () => peer.line.calls.send > sends);
}

/** Gives the first message to consumers that die with it, until it is a dead letter. Returns how many died. */
async function countKills(t: Trial, observer: Peer): Promise<number> {
  for (let kills = 0; ; kills++) {
    const worker = await join(t);
    const seen = await worker.consume(() => worker.line.kill(), { lease: LEASE });
    await t.until('the worker to die or bury it', () => seen.bodies.length + worker.events.dead.length > 0);
    if (seen.bodies.length === 0) return kills;
    await observer.settled({ ready: 1 });
  }
}

export const poisonCases = casesOf({ law: 17, needs: ['lapses'] }, [
  {
    title: 'a message that kills its process dies after 5 lapses, and its neighbours do not',
    timed: true,
    async run(t) {
      const observer = await join(t);
      await observer.sendAll(['m0', 'poison', 'm1', 'm2', 'm3'], { maxAttempts: 1 });
      const seen = new Inbox(t);
      const kills = () => seen.bodies.filter((body) => body === 'poison').length;
      const finished = async () => {
        const { ready, active, dead } = await observer.queue.stats();
        return dead > 0 && ready + active === 0;
      };
      for (let lives = 0; lives < 8 && !(await finished()); lives++) {
        const worker = await join(t);
        let alive = true;
        const handler = seen.handler(({ body }) => {
          if (body !== 'poison') return t.sleep(20);
          alive = false;
          return worker.line.kill();
        });
        await worker.client.consume(QUEUE, (message, context) => (alive ? handler(message, context) : undefined), {
          lease: 200,
        });
        await t.until('the worker to die or finish', async () => !alive || (await finished()));
        await t.until('its leases to lapse', async () => (await observer.queue.stats()).active === 0);
      }
      const [letter] = await observer.deadLetters(1);
      equal([letter?.body, letter?.failure?.reason, kills()], ['poison', 'poison', 5], 'the dead letter and its kills');
      onceEach([...new Set(seen.attempts)], ['poison#1', 'm0#1', 'm1#1', 'm2#1', 'm3#1'], 'the messages');
    },
  },
  {
    title: 'while a suspect runs, its process holds nothing else, on any queue',
    async run(t) {
      const peer = await join(t);
      await peer.send('suspect');
      await lapse(t, 2);
      await peer.sendAll(labels(5));
      await peer.sendAll(labels(30, 'other'), {}, 'other');
      let beside: unknown;
      const seen = new Inbox(t);
      const handler = seen.handler(async ({ body }: Message) => {
        if (body !== 'suspect') return t.sleep(20);
        await t.sleep(100);
        const [own, other] = [await peer.queue.stats(), await peer.client.queue('other').stats()];
        beside = { running: seen.running - 1, held: own.active + other.active - 1 };
      });
      await peer.client.consume('other', handler, { concurrency: 3 });
      await seen.count(1);
      await peer.client.consume(QUEUE, handler);
      await peer.settled();
      await peer.settled({}, 'other');
      equal(beside, { running: 0, held: 0 }, 'what the process had beside the suspect');
      onceEach(seen.bodies, ['suspect', ...labels(5), ...labels(30, 'other')], 'the messages');
    },
  },
  {
    title: 'only lapses in a row count: a deferral between them starts again',
    async run(t) {
      const peer = await join(t);
      await peer.send('a');
      await lapse(t, 4);
      const first = await peer.consume((_, context) => {
        void first.consumer.stop();
        context.defer(1);
      });
      await first.count(1);
      await first.consumer.stop();
      await lapse(t, 2);
      await (await peer.consume()).expect(['a']);
      await peer.settled();
    },
  },
  {
    title: 'a message whose holders are cut off six times in a row, and live, is no dead letter',
    timed: true,
    async run(t) {
      const [peer, observer] = [await join(t), await join(t)];
      await observer.send('a', { delay: 1 });
      for (let cuts = 0; cuts < 6; cuts++) await outlive(t, peer, observer);
      await (await observer.consume()).expect(['a']);
      await observer.settled();
      equal(
        (await observer.client.queues()).filter((name) => name !== QUEUE),
        [],
        'the other queues',
      );
    },
  },
  {
    title: 'after a holder has lived through a lapse, it takes five deaths again',
    timed: true,
    async run(t) {
      const [peer, observer] = [await join(t), await join(t)];
      await observer.send('poison');
      await lapse(t, 3);
      await outlive(t, peer, observer);
      equal(await countKills(t, observer), 5, 'the kills');
    },
  },
  {
    title: 'after four deaths, a fifth holder that comes back just after its lapse is still heard',
    timed: true,
    async run(t) {
      const [peer, heir] = [await join(t), await join(t)];
      await heir.send('a');
      await lapse(t, 4);
      const first = await peer.consume((_, { signal }) => aborted(signal), { lease: LEASE });
      await first.count(1);
      peer.line.cut();
      void first.consumer.stop();
      const { line } = heir;
      line.faults.stats = async (...args) => {
        const stats = await line.inner.stats(...args);
        // The heir has just found no alibi.
        if (args[0] === ALIBIS) peer.line.restore();
        return stats;
      };
      await (await heir.consume()).expect(['a']);
      await heir.settled();
    },
  },
  {
    title: 'a suspect is not blamed for a death that came while it waited its turn',
    timed: true,
    async run(t) {
      const [victim, observer] = [await join(t), await join(t)];
      await observer.send('suspect');
      await lapse(t, 4);
      await observer.sendAll(['killer'], {}, 'other');
      await (await victim.consume(new Gate(t).wait, { lease: LEASE }, 'other')).count(1);
      const { line } = victim;
      let isNoted = false;
      line.faults.send = (...args) => line.inner.send(...args).finally(() => (isNoted = true));
      const seen = await victim.consume(undefined, { lease: LEASE });
      await t.until('it to tell the store that the suspect waits', () => isNoted);
      await line.kill();
      await observer.settled({ ready: 1 });
      equal([seen.bodies, await countKills(t, observer)], [[], 1], 'the runs beside the killer, and the kills after');
    },
  },
  {
    title: 'a suspect is blamed for a death that came once its wait was over',
    timed: true,
    async run(t) {
      const [victim, observer] = [await join(t), await join(t)];
      await observer.send('poison');
      await lapse(t, 4);
      await observer.sendAll(['slow'], {}, 'other');
      const gate = new Gate(t);
      await (await victim.consume(gate.wait, {}, 'other')).count(1);
      const seen = await victim.consume(() => victim.line.kill(), { lease: LEASE });
      await observer.settled({ active: 1 });
      await t.until('the suspect to arrive', () => victim.events.polled.filter(({ count }) => count > 0).length === 2);
      gate.open();
      await seen.count(1);
      await observer.settled({ ready: 1 });
      equal(await countKills(t, observer), 0, 'the further kills');
    },
  },
  {
    title: 'many survivors leave few records, and consumers that read them at once each find theirs',
    timed: true,
    async run(t) {
      const queues = labels(18, 'q');
      const observer = await join(t);
      const survivors = await times(queues.length, () => join(t));
      await Promise.all(queues.map((queue) => observer.sendAll([queue], {}, queue)));
      for (const [index, peer] of survivors.entries()) await outlive(t, peer, observer, queues[index]);
      const alibis = observer.client.queue(ALIBIS);
      const areMerged = async () => {
        const { ready, active } = await alibis.stats();
        return active === 0 && ready < 16;
      };
      await t.until('their records to be merged', areMerged, () => alibis.stats());
      await Promise.all(queues.map((queue) => lapse(t, 4, queue)));
      const seen = await Promise.all(survivors.map((peer, index) => peer.consume(undefined, {}, queues[index])));
      await Promise.all(seen.map((inbox, index) => inbox.expect([queues[index]])));
      equal(
        survivors.flatMap(({ events }) => events.error.filter(({ message }) => /alibis/.test(message))),
        [],
        'failures to read',
      );
    },
  },
]);
