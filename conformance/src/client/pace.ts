import { ClosedError, manualClock } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, check, equal, fails, labels, like, onceEach } from '../harness/checks.ts';
import { fastForward, watchedClock } from '../harness/clocks.ts';
import { Gate } from '../harness/inbox.ts';
import { silence } from '../harness/line.ts';
import { join, type Peer } from '../harness/peer.ts';
import type { Trial } from '../harness/trial.ts';

/** Starts a consumer whose handlers are quick for 100 messages, so that it claims ahead, and then all block. */
async function stallAfterSprint(t: Trial, peer: Peer) {
  await peer.sendAll(labels(300));
  const gate = new Gate(t);
  let started = 0;
  const seen = await peer.consume(() => ++started > 100 && gate.wait(), { concurrency: 2 });
  await seen.count(102);
  return { seen, gate };
}

const fair = casesOf({ law: 13 }, [
  {
    title: 'with slow handlers a consumer holds only what it runs, and a second gets its share at once',
    timed: true,
    async run(t) {
      const [first, second] = [await join(t), await join(t)];
      await first.sendAll(labels(12));
      const slow = await first.consume(() => t.sleep(400), { concurrency: 3 });
      await slow.count(6);
      await t.sleep(50);
      between((await second.queue.stats()).active, 3, 3, 'the number held by three slow handlers');
      const elapsed = t.stopwatch();
      const share = await second.consume(new Gate(t).wait, { concurrency: 6 });
      await share.count(6);
      t.inTime(elapsed(), 250, 'the second consumer to start its share');
      equal(slow.mostAtOnce, 3, 'the most that ran at once');
    },
  },
  {
    title: 'a consumer claims ahead only about 100 ms of work',
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(labels(200));
      let [claimed, mostAhead] = [0, 0];
      peer.client.on('polled', ({ count }) => {
        claimed += count;
        mostAhead = Math.max(mostAhead, claimed - peer.events.started.length);
      });
      await (await peer.consume(() => t.sleep(20), { concurrency: 2 })).count(50);
      between(mostAhead, 1, 2 + 15, 'the most claimed and not started, by two handlers of 20 ms,');
    },
  },
  {
    title: 'a consumer releases what it has not started in a second, in order and with no attempt spent',
    timed: true,
    async run(t) {
      const [first, second] = [await join(t), await join(t)];
      const { seen } = await stallAfterSprint(t, first);
      const elapsed = t.stopwatch();
      await second.settled({ ready: 198, active: 2 });
      t.inTime(elapsed(), 1250, 'the release of what waited for a second');
      const rest = await second.consume(undefined, { concurrency: 1 });
      await rest.count(198);
      const compare = t.guarantees.returnOrder ? equal : onceEach;
      compare(
        [...seen.attempts, ...rest.attempts],
        labels(300).map((body) => `${body}#1`),
        'the deliveries',
      );
    },
  },
]);

const prompt = casesOf({ law: 14 }, [
  {
    title: 'an idle consumer is woken by a send, without waiting for its next poll',
    timed: true,
    async run(t) {
      const [sender, idler] = [await join(t), await join(t)];
      const seen = await idler.consume();
      await t.sleep(1000);
      for (const count of [1, 2, 3]) {
        await (count === 1 ? idler.idle() : t.sleep(100));
        await sender.send('a');
        const elapsed = t.stopwatch();
        await seen.count(count);
        t.inTime(elapsed(), 200, 'the message to start');
      }
    },
  },
  {
    title: 'a lost wake-up costs at most a second',
    timed: true,
    async run(t) {
      const [sender, idler] = [await join(t), await join(t)];
      idler.line.dropsWakes = true;
      const seen = await idler.consume();
      await t.sleep(1000);
      await idler.idle();
      await sender.send('a');
      const elapsed = t.stopwatch();
      await seen.count(1);
      t.inTime(elapsed(), 1000, 'a poll to find the message');
    },
  },
]);

const stops = casesOf({ law: 15 }, [
  {
    title: 'stop claims no more, releases what has not started, waits for handlers and stores their acks',
    async run(t) {
      const [worker, observer] = [await join(t), await join(t)];
      const { seen, gate } = await stallAfterSprint(t, worker);
      let stopped = false;
      const stopping = seen.consumer.stop().then(() => {
        stopped = true;
      });
      const claims = worker.line.calls.claim;
      await observer.settled({ ready: 198, active: 2 });
      equal(stopped, false, 'whether stop had returned while handlers ran');
      gate.open();
      await Promise.all([stopping, seen.consumer.stop()]);
      like(await observer.queue.stats(), { ready: 198, active: 0 }, 'the stats right after stop');
      equal([seen.messages.length, worker.events.acked.length], [102, 102], 'the deliveries and the acks');
      equal(worker.line.calls.claim, claims, 'the number of claims');
    },
  },
  {
    title: 'at its deadline stop aborts the handlers and releases their messages, with no attempt spent',
    timed: true,
    async run(t) {
      const [worker, heir] = [await join(t), await join(t)];
      await worker.sendAll(['a', 'b']);
      const signals: AbortSignal[] = [];
      const gate = new Gate(t);
      const seen = await worker.consume((_, { signal }) => signals.push(signal) && gate.wait());
      await seen.count(2);
      const [start, elapsed] = [Date.now(), t.stopwatch()];
      await seen.consumer.stop({ timeout: 200 });
      between(Date.now() - start, 195, Infinity, 'the time that stop waited');
      t.inTime(elapsed(), 700, 'stop with a deadline of 200 ms');
      equal(
        signals.map((signal) => signal.aborted),
        [true, true],
        'whether the signals aborted',
      );
      like(await heir.queue.stats(), { ready: 2, active: 0 }, 'the stats right after stop');
      gate.open();
      const again = await heir.consume();
      await heir.settled();
      onceEach(again.attempts, ['a#1', 'b#1'], 'the messages');
    },
  },
  {
    title: 'a claim that is on its way when stop is called is released',
    async run(t) {
      const peer = await join(t);
      await peer.send('a');
      const gate = new Gate(t);
      peer.line.faults.claim = (...args) => peer.line.inner.claim(...args).finally(gate.wait);
      const starting = peer.consume();
      await peer.settled({ active: 1 });
      const seen = await starting;
      const stopping = seen.consumer.stop();
      gate.open();
      await stopping;
      like(await peer.queue.stats(), { ready: 1, active: 0 }, 'the stats right after stop');
      equal(seen.bodies, [], 'the deliveries');
    },
  },
  {
    title: 'close finishes handlers, flushes sends, leaves no timer, and refuses further use',
    async run(t) {
      const clock = watchedClock();
      const [peer, observer] = [await join(t, { clock }), await join(t)];
      await peer.send('running');
      const gate = new Gate(t);
      await (await peer.consume(gate.wait)).count(1);
      const sends = labels(20).map((body) => peer.sendAll([body], {}, 'other'));
      const closing = peer.client.close();
      gate.open();
      await Promise.all([closing, peer.client.close(), ...sends]);
      like(await observer.queue.stats(), { ready: 0, active: 0 }, 'the stats right after close');
      like(await observer.client.queue('other').stats(), { ready: 20 }, 'the stats of the unawaited sends');
      equal({ closed: peer.line.closed, timers: clock.timers.size }, { closed: true, timers: 0 }, 'what is left');
      await fails(() => peer.send('a'), ClosedError, 'a send after close');
      await fails(() => peer.consume(), ClosedError, 'consuming after close');
      await fails(() => peer.queue.stats(), ClosedError, 'stats after close');
    },
  },
  {
    title: 'close returns and leaves no timer though the store is silent and a handler never ends',
    async run(t) {
      const clock = manualClock();
      const peer = await join(t, { clock });
      await peer.send('a');
      await (await peer.consume(silence, { lease: '1h' })).count(1);
      await peer.line.kill();
      peer.line.fail(silence);
      const pending = Promise.allSettled([peer.send('b')]);
      await fastForward(clock, 90_000, peer.client.close());
      const [outcome] = await fastForward(clock, 0, pending);
      check(outcome.status === 'rejected', 'the unflushed send to be rejected', outcome);
      equal(
        { closed: peer.line.closed, timer: clock.nextTimerAt() },
        { closed: true, timer: undefined },
        'what is left',
      );
    },
  },
]);

export const paceCases = [...fair, ...prompt, ...stops];
