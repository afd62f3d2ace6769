import { setImmediate, setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';
import { isDate } from 'node:util/types';
import { memory } from '@ackord/adapter-memory';
import {
  type Client,
  type Clock,
  type ConnectOptions,
  connect,
  type Duration,
  type ManualClock,
  manualClock,
  parseDuration,
  UsageError,
} from '@ackord/core';

const FIXED_OPTIONS = ['url', 'adapter', 'backends', 'clock'] as const;

/** Options of {@link testClient}. */
export interface TestClientOptions extends Omit<ConnectOptions, (typeof FIXED_OPTIONS)[number]> {
  /** Where its clock starts. Default: the real time. */
  readonly now?: Date | number | undefined;
  /** How long to wait, in real time, for a handler before taking it to hang and moving on. Default 2 s. */
  readonly patience?: Duration | undefined;
}

/** A client on a private memory backend, whose time passes only when you say so. */
export interface TestClient extends Client {
  /** Its time. `Date.now()` is not changed. */
  now(): Date;
  /** Resolves once all that is due has been handled, and whatever that sent. */
  settle(): Promise<void>;
  /** Lets that much time pass, and settles at each delay, retry, timeout and tick on the way. */
  advance(duration: Duration): Promise<void>;
}

/** No step of the core takes more turns of the event loop than this to lead to the next. */
const QUIET_TURNS = 4;

/** Opens a {@link TestClient}. Closing it does not wait for running handlers. */
export async function testClient(options: TestClientOptions = {}): Promise<TestClient> {
  const { now = Date.now(), patience = '2s', ...rest } = options;
  const fixed = FIXED_OPTIONS.find((name) => (rest as ConnectOptions)[name] !== undefined);
  if (fixed) throw new UsageError(`testClient has a backend and a clock of its own, so it does not take "${fixed}"`);
  const start = isDate(now) ? now.getTime() : now;
  if (!Number.isFinite(start) || start < 0) {
    throw new UsageError(`now must be a Date or epoch milliseconds, from 1970 on, not ${inspect(now)}`);
  }
  const patienceMs = parseDuration(patience, 'patience');
  const clock = new SkippingClock(manualClock(start));
  const client = await connect({ ...rest, adapter: memory(), clock });
  const close = client.close.bind(client);
  let hanging = 0;

  const quieten = async () => {
    for (let turns = 0, seen = clock.uses; turns < QUIET_TURNS; seen = clock.uses) {
      clock.time.advanceTo(clock.time.now());
      await setImmediate();
      turns = clock.uses === seen ? turns + 1 : 0;
    }
  };
  const finishWork = async () => {
    for (let since = performance.now(); ; ) {
      const before = clock.uses;
      await quieten();
      if (clock.uses !== before) since = performance.now();
      const running = (await client.health()).consumers.reduce((sum, consumer) => sum + consumer.running, 0);
      if (running <= hanging || performance.now() - since > patienceMs) {
        hanging = running;
        return;
      }
      await setTimeout(1);
    }
  };
  const settle = () => {
    clock.poll();
    return finishWork();
  };

  return Object.assign(client, {
    now: () => new Date(clock.time.now()),
    settle,
    async advance(duration: Duration) {
      const { time } = clock;
      const end = time.now() + parseDuration(duration);
      await settle();
      for (let next = time.nextTimerAt(); next !== undefined && next <= end; next = time.nextTimerAt()) {
        time.advanceTo(next);
        await finishWork();
      }
      time.advanceTo(end);
      await settle();
    },
    close: (stop = {}) => close({ timeout: 0, ...stop }),
  });
}

/** Fires polls when asked instead of by time, since a day holds some 300,000 of them. */
class SkippingClock implements Clock {
  readonly time: ManualClock;
  /** All that the core does reads the clock, so while this stands still the core is idle. */
  uses = 0;
  readonly #polls = new Set<{ callback: () => void }>();

  constructor(time: ManualClock) {
    this.time = time;
  }

  now(): number {
    this.uses++;
    return this.time.now();
  }

  after(ms: number, callback: () => void, purpose?: 'poll'): () => void {
    this.uses++;
    if (purpose !== 'poll') return this.time.after(ms, callback);
    const poll = { callback };
    this.#polls.add(poll);
    return () => this.#polls.delete(poll);
  }

  poll(): void {
    for (const poll of [...this.#polls]) if (this.#polls.delete(poll)) poll.callback();
  }
}
