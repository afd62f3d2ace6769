import { type Delivery, LeaseLostError, PermanentError } from '@ackord/core';
import { casesOf } from '../case.ts';
import { check, equal, fails, labels, like, onceEach } from '../harness/checks.ts';
import { aborted, Gate } from '../harness/inbox.ts';
import { compete, join, type Peer } from '../harness/peer.ts';
import { QUEUE, type Trial } from '../harness/trial.ts';

const LEASE = 400;

/** Takes a consumer's messages from it mid-lease: by silence where leases lapse, else by closing its connections. */
export async function cutOff(t: Trial, { line }: Peer): Promise<void> {
  if (t.has('lapses')) line.cut();
  else await line.kill();
}

const oneHolder = casesOf({ law: 6 }, [
  {
    title: 'handlers that run for several leases keep their messages from competing consumers',
    timed: true,
    async run(t) {
      let aborts = 0;
      const { seen, peer } = await compete(
        t,
        async ({ body }, { signal }) => {
          await t.sleep(Number(body));
          if (signal.aborted) aborts++;
        },
        { lease: LEASE, concurrency: 3 },
      );
      const durations = [0, 50, 1.5 * LEASE, 3 * LEASE, 3 * LEASE + 1];
      await peer.sendAll(durations);
      await peer.settled();
      onceEach(seen.bodies, durations, 'the messages');
      equal(aborts, 0, 'the signals aborted');
    },
  },
  {
    title: 'a claim that was slow to arrive starts nothing that has gone to another meanwhile',
    timed: true,
    async run(t) {
      const [late, rival] = [await join(t), await join(t)];
      await late.send('a');
      const { line } = late;
      line.faults.claim = async (...args) => {
        const claim = await line.inner.claim(...args);
        if (claim.records.length === 0) return claim;
        delete line.faults.claim;
        // As if the store had crashed and forgotten the claim, while its reply was held up.
        await line.inner.settle(QUEUE, [{ kind: 'release', receipt: claim.records[0]?.receipt }]);
        await Promise.all([(await rival.consume()).count(1), t.sleep(1100)]);
        return claim;
      };
      const seen = await late.consume(undefined, { lease: 3000 });
      await rival.heard('acked');
      await late.idle();
      equal(seen.bodies, [], 'the deliveries of the late claim');
    },
  },
  {
    title: 'a renewal that fails once, or a send that hangs, costs no lease',
    timed: true,
    async run(t) {
      const [holder, rival] = [await join(t), await join(t)];
      await holder.send('a');
      const gate = new Gate(t);
      const held = await holder.consume(gate.wait, { lease: 600, concurrency: 1 });
      await held.count(1);
      const stolen = await rival.consume();
      const { line } = holder;
      line.faults.send = (...args) => gate.wait().then(() => line.inner.send(...args));
      const hanging = holder.sendAll(['b'], {}, 'other');
      line.faults.renew = () => {
        delete line.faults.renew;
        return Promise.reject(new Error('The connection broke'));
      };
      await t.sleep(1200);
      like(await rival.queue.stats(), { active: 1 }, 'the stats after two leases');
      gate.open();
      await hanging;
      await rival.settled();
      equal([stolen.bodies, holder.events.leaseLost], [[], []], "the rival's deliveries and the leases lost");
    },
  },
]);

const recovered = casesOf({ law: 7 }, [
  {
    title: "a dead consumer's messages return within one lease plus a second, with no attempt spent",
    timed: true,
    async run(t) {
      const [victim, heir] = [await join(t), await join(t)];
      await victim.sendAll(labels(4), { maxAttempts: 1 });
      await (await victim.consume(new Gate(t).wait, { lease: LEASE })).count(4);
      const seen = await heir.consume();
      await heir.heard('polled');
      const elapsed = t.stopwatch();
      await victim.line.kill();
      await seen.count(4);
      t.inTime(elapsed(), LEASE + 1000, 'the messages to return');
      await heir.settled();
      onceEach(seen.attempts, ['m0#1', 'm1#1', 'm2#1', 'm3#1'], 'the messages');
    },
  },
  {
    title: 'a consumer cut off in full flow loses nothing, and only what it had not acked runs again',
    timed: true,
    async run(t) {
      const [victim, heir] = [await join(t), await join(t)];
      await victim.sendAll(labels(150));
      const first = await victim.consume(({ body }) => body === 'm40' && cutOff(t, victim), { lease: LEASE });
      await first.count(41);
      const second = await heir.consume();
      await heir.settled();
      onceEach([...new Set([...first.bodies, ...second.bodies])], labels(150), 'the messages');
      const acked = victim.events.acked.map(({ message }) => message.body);
      onceEach([...acked, ...second.bodies], [...new Set([...acked, ...second.bodies])], 'the completed messages');
      check(second.bodies.includes('m40'), 'the message that was running to return', second.bodies);
    },
  },
]);

const fenced = casesOf({ law: 8 }, [
  {
    title: 'a holder that cannot renew has its signal aborted by the time its lease ends',
    timed: true,
    async run(t) {
      const peer = await join(t);
      await peer.send('a');
      let reason: unknown;
      const seen = await peer.consume(
        async (_, { signal }) => {
          await aborted(signal);
          reason = signal.reason;
        },
        { lease: LEASE },
      );
      await seen.count(1);
      const elapsed = t.stopwatch();
      await cutOff(t, peer);
      await t.until('the signal to abort', () => reason);
      t.inTime(elapsed(), LEASE + 100, 'the signal to abort');
      check(reason instanceof LeaseLostError, 'a LeaseLostError as the reason', reason);
      await peer.heard('leaseLost');
    },
  },
  {
    title: 'a holder whose renewal is answered "lost" has its signal aborted at once',
    timed: true,
    async run(t) {
      const peer = await join(t);
      await peer.send('a');
      const seen = await peer.consume((_, { signal }) => aborted(signal), { lease: 1200 });
      await seen.count(1);
      let elapsed = () => Infinity;
      peer.line.faults.claim = async () => ({ records: [], now: Date.now() });
      peer.line.faults.renew = async (queue, receipts) => {
        await peer.line.inner.settle(queue, [{ kind: 'release', receipt: receipts[0] }]);
        elapsed = t.stopwatch();
        return ['lost'];
      };
      await t.until('the signal to abort', () => seen.running === 0);
      t.inTime(elapsed(), 100, 'the signal to abort');
    },
  },
  {
    title: 'once another holds the message, the old ack, retry, deferral or rejection changes nothing',
    needs: ['lapses'],
    timed: true,
    async run(t) {
      const [old, heir] = [await join(t), await join(t)];
      await old.sendAll(labels(4));
      const deliveries = old.client.receive(QUEUE, { lease: LEASE, backoff: 0 });
      const next = async () => (await deliveries.next()).value as Delivery;
      const [acked, retried, deferred, rejected] = [await next(), await next(), await next(), await next()];
      old.line.cut();
      await heir.settled({ ready: 4 });
      const gate = new Gate(t);
      const seen = await heir.consume(gate.wait);
      await seen.count(4);
      old.line.restore();
      await fails(() => acked.ack(), LeaseLostError, 'a stale ack');
      await fails(() => retried.retry(), LeaseLostError, 'a stale retry');
      await fails(() => deferred.defer('1h'), LeaseLostError, 'a stale deferral');
      await fails(() => rejected.reject(), LeaseLostError, 'a stale rejection');
      like(await heir.queue.stats(), { ready: 0, delayed: 0, active: 4, dead: 0 }, 'the stats after the stale calls');
      gate.open();
      await heir.heard('acked', 4);
      equal([old.events.acked, heir.events.leaseLost], [[], []], "the old holder's acks and the heir's losses");
    },
  },
  {
    title: 'a holder that does not know of its loss is refused by the store, and makes no dead letter',
    needs: ['lapses'],
    timed: true,
    async run(t) {
      const [old, heir] = [await join(t), await join(t)];
      const { line } = old;
      await old.sendAll(['return', 'throw', 'die'], { maxAttempts: 2 });
      // The store is asked for a short lease while the holder counts on a long one, as if its process had been frozen.
      line.faults.claim = (queue, request) => line.inner.claim(queue, { ...request, lease: 300 });
      line.faults.renew = async () => undefined;
      const [thaw, gate] = [new Gate(t), new Gate(t)];
      const frozen = await old.consume(
        async ({ body }) => {
          await thaw.wait();
          if (body !== 'return') throw body === 'die' ? new PermanentError('No') : new Error('Again');
        },
        { concurrency: 3, backoff: 0 },
      );
      await frozen.count(3);
      const stopped = frozen.consumer.stop();
      await heir.settled({ ready: 3 });
      await (await heir.consume(gate.wait)).count(3);
      line.restore();
      thaw.open();
      await stopped;
      like(await heir.queue.stats(), { ready: 0, delayed: 0, active: 3, dead: 0 }, 'the stats after the thaw');
      await old.heard('leaseLost', 3);
      equal([old.events.acked, old.events.dead], [[], []], "the old holder's acked and dead events");
      gate.open();
      await heir.settled();
    },
  },
]);

export const leaseCases = [...oneHolder, ...recovered, ...fenced];
