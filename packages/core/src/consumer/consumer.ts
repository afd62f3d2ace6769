import { oncePerTick, Watchpoint } from '../async.ts';
import { Alarm, within } from '../clock.ts';
import { type Duration, parseDuration } from '../duration.ts';
import { ClosedError } from '../errors.ts';
import { openRecord } from '../message/parcel.ts';
import { checkOptions } from '../options.ts';
import { LoopWatch } from '../poison/loop-watch.ts';
import type { Runtime } from '../runtime.ts';
import type { Hold } from '../store/hold.ts';
import { Attempt, type Workplace } from './attempt.ts';
import type { Handler } from './handler.ts';
import { type Appetite, Intake } from './intake.ts';
import { Pipeline, type Sink } from './pipeline.ts';
import type { ConsumerSettings } from './settings.ts';
import { Slots } from './slots.ts';
import { RELEASE } from './verdict.ts';

/** Quick handlers run back to back for this long, and then let timers and sockets have their turn. */
const TIME_SLICE = 10;
/** How long a stop waits for a failing store, once the handlers are done: at least, and at most. */
const SHORTEST_FLUSH = 2000;
const LONGEST_FLUSH = 10_000;

/** Options of `consumer.stop` and `client.close`. */
export interface StopOptions {
  /** How long running handlers may take, after which they are aborted and their messages released. Default 30 s. */
  readonly timeout?: Duration | undefined;
}

/** Runs handlers on the messages of one or more queues. */
export interface Consumer extends AsyncDisposable {
  readonly queues: readonly string[];
  /** Claims no more, lets running handlers finish and stores their outcomes. Calling again can shorten the timeout. */
  stop(options?: StopOptions): Promise<void>;
}

/** How one consumer is doing. */
export interface ConsumerHealth {
  readonly queues: readonly string[];
  /** False while its claims fail. */
  readonly ok: boolean;
  /** Messages that are with a handler. */
  readonly running: number;
  /** Those, the prefetched ones, and those whose outcome is on its way to the store. */
  readonly held: number;
  /** Time since the store last answered a claim. It also grows while the consumer is full, paused or switched off. */
  readonly lastPollAgeMs: number;
}

export function stopTimeout(options: StopOptions, owner: string): number {
  checkOptions(options, ['timeout'], owner);
  return parseDuration(options.timeout ?? '30s', 'timeout');
}

/** How long to wait for a failing store, with that much of a stop's timeout left. */
export function flushPatience(left: number): number {
  return Math.max(SHORTEST_FLUSH, Math.min(left, LONGEST_FLUSH));
}

/** Starts claimed messages as slots come free, times them out, and winds everything down. */
export class Worker implements Consumer, Workplace, Appetite {
  readonly runtime: Runtime;
  readonly settings: ConsumerSettings;
  readonly slots: Slots;
  readonly timeoutAlarm: Alarm;
  readonly loop: LoopWatch;
  working = 0;
  readonly #pipeline: Pipeline;
  readonly #intake: Intake;
  readonly #progress = new Watchpoint();
  readonly #onStopped: () => unknown;
  #isDispatching = false;
  #sliceEndsAt = 0;
  #stopped: Promise<void> | undefined;
  #stopBy = Number.POSITIVE_INFINITY;
  readonly #stopAlarm: Alarm;

  constructor(
    runtime: Runtime,
    settings: ConsumerSettings,
    handlers: readonly Handler[] | Sink,
    onStopped: () => unknown,
  ) {
    this.runtime = runtime;
    this.settings = settings;
    this.#onStopped = onStopped;
    this.slots = new Slots(settings.concurrency, (now) => this.#dispatch(now));
    this.timeoutAlarm = new Alarm(runtime.clock, () => this.#timeOutOverdue());
    this.loop = new LoopWatch(runtime.clock, settings.lease);
    this.#stopAlarm = new Alarm(runtime.clock, () => this.#releaseRunning());
    this.#pipeline = new Pipeline(this, handlers);
    this.#intake = new Intake(runtime, settings, this);
  }

  get queues(): readonly string[] {
    return this.settings.queues;
  }

  get isStopping(): boolean {
    return this.#stopBy < Number.POSITIVE_INFINITY;
  }

  get batchRoom(): number {
    return this.#pipeline.collectors.reduce((sum, collector) => sum + collector.room, 0);
  }

  async start(): Promise<void> {
    const pauses = new Set(this.queues.map((queue) => this.runtime.pausesFor(queue)));
    await Promise.all([...pauses].map((each) => each.refresh()));
    if (this.isStopping) return;
    this.loop.start();
    this.#intake.start();
  }

  health(): ConsumerHealth {
    const { feeds, held } = this.#intake;
    const lastPollAt = feeds.reduce((latest, feed) => Math.max(latest, feed.lastPollAt), 0);
    return {
      queues: this.queues,
      ok: feeds.every((feed) => feed.failures === 0),
      running: this.working - this.#pipeline.collectors.reduce((sum, collector) => sum + collector.waiting, 0),
      held,
      lastPollAgeMs: this.runtime.clock.now() - lastPollAt,
    };
  }

  async stop(options: StopOptions = {}): Promise<void> {
    const timeout = stopTimeout(options, 'stop');
    this.#stopBy = Math.min(this.#stopBy, this.runtime.clock.now() + timeout);
    this.#stopped ??= this.#windDown();
    if (timeout === 0) this.#releaseRunning();
    else if (this.working > 0) this.#stopAlarm.ringBy(this.#stopBy);
    return this.#stopped;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  onArrival(isClaiming: boolean): void {
    // A driver needs this tick to send the claim.
    if (isClaiming) this.#dispatchSoon();
    else this.#dispatchAfresh();
  }

  onProgress(): void {
    this.#progress.check();
  }

  shedBatches(): void {
    for (const collector of this.#pipeline.collectors) collector.shed();
  }

  readonly #dispatchSoon = oncePerTick(() => this.#dispatchAfresh());

  #dispatchAfresh(): void {
    const now = this.runtime.clock.now();
    this.#sliceEndsAt = now + TIME_SLICE;
    this.#dispatch(now);
  }

  #dispatch(firstNow: number): void {
    if (this.#isDispatching) return;
    this.#isDispatching = true;
    const intake = this.#intake;
    for (let now = firstNow, isFirst = true; this.slots.free > 0 && intake.waiting > 0; isFirst = false) {
      if (!isFirst) now = this.runtime.clock.now();
      if (now > this.#sliceEndsAt) {
        this.#dispatchSoon();
        break;
      }
      this.#begin(intake.take() as Hold, now);
    }
    this.#isDispatching = false;
    intake.fillSoon();
    this.#progress.check();
  }

  #begin(hold: Hold, now: number): void {
    const { holder } = hold;
    if (hold.state !== 'held') return;
    if (holder.isForfeit(hold, now)) holder.forfeit(hold);
    else new Attempt(this, hold, openRecord(hold.record, holder.store), now).run(this.#pipeline.run);
  }

  #attempts(): Attempt[] {
    const holds = this.#intake.feeds.flatMap((feed) => [...feed.holder.holds()]);
    return holds.flatMap(({ occupant }) => (occupant instanceof Attempt && !occupant.verdict ? occupant : []));
  }

  #timeOutOverdue(): void {
    const now = this.runtime.clock.now();
    for (const attempt of this.#attempts()) {
      if (attempt.deadline <= now) attempt.timeOut();
      else this.timeoutAlarm.ringBy(attempt.deadline);
    }
  }

  #releaseRunning(): void {
    const reason = new ClosedError('The consumer stopped before the handler finished');
    for (const attempt of this.#attempts())
      if (attempt.isWorking) attempt.interrupt(reason, attempt.foregone ?? RELEASE);
  }

  async #windDown(): Promise<void> {
    const { clock } = this.runtime;
    const intake = this.#intake;
    intake.stop();
    await this.#progress.until(() => this.working === 0);
    this.#stopAlarm.clear();
    const settled = this.#progress.until(() => intake.occupancy === 0);
    if (!(await within(clock, flushPatience(this.#stopBy - clock.now()), settled)) && intake.held > 0) {
      const left = `${intake.held} of its messages, which may run again`;
      this.runtime.events.report(new ClosedError(`A consumer stopped before the store confirmed ${left}`));
    }
    intake.close();
    this.#pipeline.close();
    this.timeoutAlarm.clear();
    this.loop.stop();
    await this.#onStopped();
  }
}
