import { AckordError, type Client, connect, defineMessage, type Registry, systemClock } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, check, equal, fails, like } from '../harness/checks.ts';
import { Inbox } from '../harness/inbox.ts';
import { compete, join, joinThree } from '../harness/peer.ts';
import { QUEUE, type Trial } from '../harness/trial.ts';
import { override, wrapAdapter } from '../harness/wrap-adapter.ts';
import { joinSkewed, ROUNDING } from './delays.ts';

const Tick = defineMessage<string>('tick');
const EVERY_SECOND = { cron: '* * * * * *', queue: QUEUE, message: Tick('a') };

/** The first `count` deliveries must be of consecutive whole seconds, none early. */
async function expectTicks(seen: Inbox, count: number): Promise<void> {
  await seen.count(count);
  const ticks = seen.messages.map(({ dueAt }) => Number(dueAt));
  const first = Math.round(Math.min(...ticks) / 1000) * 1000;
  equal(
    ticks.toSorted(),
    ticks.map((_, index) => first + index * 1000),
    'the dueAt of each tick',
  );
  for (const [index, tick] of ticks.entries()) {
    between((seen.times[index] ?? 0) - tick, -ROUNDING, 60_000, 'the time from a tick to its delivery');
  }
}

const QUARTER = 15 * 60_000;

/** Steps a clock through five hours of a night, registering again at each step. Returns the ticks as `name UTC-time`. */
async function ticksOfNight(t: Trial, day: string): Promise<string[]> {
  const start = Date.parse(`${day}T04:00Z`);
  let offset = start + 1000 - Date.now();
  const clock = { ...systemClock, now: () => Date.now() + offset };
  const ticks: string[] = [];
  // The store's clock cannot be set, so it is replaced, and ticks are noted as the store accepts them.
  const adapter = wrapAdapter(t.factory, (inner) => {
    const registry = inner.capabilities.registry as Registry;
    const swaps: Promise<unknown>[] = [];
    const swap: Registry['swap'] = async (table, changes) => {
      const swapping = registry.swap(table, changes);
      swaps.push(swapping);
      const made = await swapping;
      for (const { body, at } of changes.flatMap(({ send }, index) => (made[index] && send) || [])) {
        ticks.push(`${JSON.parse(body)} ${new Date(at ?? 0).toISOString().slice(11, 16)}`);
      }
      return made;
    };
    return {
      time: async () => clock.now(),
      // A tick that is stored as its client closes must be noted too.
      close: () => Promise.allSettled(swaps).then(() => inner.close()),
      capabilities: override(inner.capabilities, { registry: override(registry, { swap }) }),
    };
  });
  const open = async () => {
    const client = await connect({ adapter, clock, namespace: t.namespace + day });
    t.onEnd(() => client.close());
    return client;
  };
  const crons = { early: '30 1 * * *', late: '30 2 * * *', quarter: '*/15 * * * *' };
  const register = async (client: Client) => {
    for (const [name, cron] of Object.entries(crons)) {
      await client.schedule(name, { cron, timeZone: 'America/New_York', queue: QUEUE, message: Tick(name) });
    }
  };
  const lasting = await open();
  let passing = await open();
  await register(lasting);
  for (let step = 1; step <= 20; step++) {
    offset = start + step * QUARTER + 1000 - Date.now();
    // Every 45 minutes a new process starts, which knows nothing of the hour before.
    if (step % 3 === 0) {
      await passing.close();
      passing = await open();
    }
    await Promise.all([lasting, passing].map(register));
    await t.until(
      `tick ${step}`,
      () => ticks.filter((tick) => tick.startsWith('quarter')).length >= step,
      () => ticks,
    );
  }
  return ticks.sort();
}

export const scheduleCases = casesOf({ law: 'schedules', needs: ['registry'] }, [
  {
    title: 'each tick gives one message, due at the tick, however many clients register, crash or re-register',
    timed: true,
    async run(t) {
      const peers = await joinThree(t);
      const seen = new Inbox(t);
      await Promise.all(peers.map(({ client }) => client.schedule('beat', EVERY_SECOND)));
      await peers[0].client.consume(QUEUE, seen.handler());
      await seen.count(1);
      await peers[1].line.kill();
      const again = async () => {
        await Promise.all([peers[0], peers[2]].map(({ client }) => client.schedule('beat', EVERY_SECOND)));
        return seen.messages.length >= 3;
      };
      await t.until('three ticks while it is registered again and again', again, () => seen.messages.length);
      await expectTicks(seen, 3);
      like(seen.messages[0], { type: 'tick', body: 'a', attempt: 1 }, 'a tick');
      equal(new Set(seen.messages.map(({ id }) => id)).size, seen.messages.length, 'the number of distinct ids');
    },
  },
  {
    title: "where the store has a clock, the workers' clocks move no tick",
    timed: true,
    async run(t) {
      const seen = new Inbox(t);
      for (const { client } of await joinSkewed(t)) {
        await client.schedule('beat', EVERY_SECOND);
        await client.consume(QUEUE, seen.handler());
      }
      await expectTicks(seen, 2);
    },
  },
  {
    title: 'a schedule is durable, replaced by its id, and gives nothing once removed',
    timed: true,
    async run(t) {
      const [author, worker] = [await join(t), await join(t)];
      await author.client.schedule('beat', { cron: '0 0 1 1 *', queue: 'other', message: Tick('old') });
      await author.client.schedule('beat', EVERY_SECOND);
      await author.client.close();
      const listed = await worker.client.schedules();
      equal(listed.length, 1, 'the number of schedules');
      like(listed[0], { id: 'beat', cron: EVERY_SECOND.cron, queue: QUEUE, type: 'tick' }, 'the schedule');
      const seen = await worker.consume();
      await seen.count(1);
      like(seen.messages[0], { type: 'tick', body: 'a' }, 'a tick');
      await worker.client.unschedule('beat');
      const removedAt = Date.now();
      equal(await worker.client.schedules(), [], 'the schedules');
      await worker.send('marker', { delay: 1200 });
      await t.until('the marker', () => seen.bodies.includes('marker'));
      const late = seen.messages.filter(({ type, dueAt }) => type === 'tick' && Number(dueAt) > removedAt);
      equal(late, [], 'the ticks after it was removed');
    },
  },
  {
    title: 'ticks that nobody was up for give one message, for the last of them, or none if they are skipped',
    timed: true,
    async run(t) {
      const author = await join(t);
      const first = Math.ceil((Date.now() + 300) / 1000) * 1000;
      const last = first + 1000;
      const cron = `${[first, last].map((tick) => new Date(tick).getUTCSeconds())} * * * * *`;
      for (const missed of ['once', 'skip'] as const) {
        await author.client.schedule(missed, { cron, queue: QUEUE, message: Tick(missed), missed });
      }
      await author.client.close();
      t.inTime(Date.now() - first + 300, 300, 'the schedules to be stored');
      await t.sleep(last + 800 - Date.now());
      const { seen, peer } = await compete(t);
      await seen.count(1);
      await peer.send('marker', { delay: 100 });
      await seen.expect(['once', 'marker']);
      equal(seen.messages[0]?.dueAt, new Date(last), 'its dueAt');
    },
  },
  {
    title:
      'when the clocks change, a daily schedule ticks once and a frequent one has no gap, though clients re-register',
    async run(t) {
      const quarters = Array.from({ length: 20 }, (_, index) => new Date((17 + index) * QUARTER)).map(
        (time) => `quarter ${time.toISOString().slice(11, 16)}`,
      );
      equal(await ticksOfNight(t, '2027-03-14'), ['early 06:30', 'late 07:00', ...quarters], 'the ticks in spring');
      equal(await ticksOfNight(t, '2027-11-07'), ['early 05:30', 'late 07:30', ...quarters], 'the ticks in autumn');
    },
  },
  {
    title: 'a gap past the longest timer fires nothing, and a bad expression or zone is refused',
    async run(t) {
      const peer = await join(t);
      const month = ((new Date().getUTCMonth() + 6) % 12) + 1;
      const yearly = { ...EVERY_SECOND, cron: `30 9 1 ${month} *`, timeZone: 'Asia/Kolkata' };
      await peer.client.schedule('yearly', yearly);
      for (const wrong of [{ cron: '61 * * * *' }, { timeZone: 'Mars/Olympus' }]) {
        await fails(() => peer.client.schedule('bad', { ...yearly, ...wrong }), AckordError, JSON.stringify(wrong));
      }
      const seen = await peer.consume();
      await peer.send('marker', { delay: 100 });
      await seen.expect(['marker']);
      const next = (await peer.client.schedules()).map(({ nextAt }) => nextAt?.toISOString());
      check(next.length === 1 && next[0]?.endsWith('-01T04:00:00.000Z'), 'one schedule, next at 04:00 UTC', next);
    },
  },
]);
