import { retryPause } from '../async.ts';
import { Alarm } from '../clock.ts';
import { Fifo } from '../fifo.ts';
import type { Runtime } from '../runtime.ts';
import type { Hold } from '../store/hold.ts';
import { Holder } from '../store/holder.ts';
import type { Pauses } from '../store/pauses.ts';

const FIRST_POLL = 100;
/** Keeps a lost wake-up or a lapsed lease from costing more than a second. */
const SLOWEST_POLL = 800;
const CLAIM_BYTES = 4 * 1024 * 1024;
/** A store may say that something is due which it cannot hand out yet. */
const OVERDUE_PAUSE = 5;
/** Where a hold can end before its lease does, a claim that took this long may bring old news. */
const SLOW_CLAIM = 250;

/** One queue of a consumer: knows when a claim is worth making, and keeps what has been claimed but not started. */
export class Feed {
  readonly holder: Holder;
  readonly waiting = new Fifo<Hold>();
  /** Failed claims in a row. */
  failures = 0;
  lastPollAt: number;
  readonly #runtime: Runtime;
  readonly #pauses: Pauses;
  readonly #onChange: () => void;
  readonly #pollAlarm: Alarm;
  readonly #dueAlarm: Alarm;
  #stopWatching: (() => void)[] = [];
  #mayHaveWork = true;
  #isPollDue = false;
  #pollDelay = FIRST_POLL;

  constructor(runtime: Runtime, queue: string, lease: number, hooks: { onChange(): void; onEnded(): void }) {
    this.#runtime = runtime;
    this.#pauses = runtime.pausesFor(queue);
    this.#onChange = hooks.onChange;
    this.holder = new Holder(runtime.storeFor(queue), queue, lease, {
      report: runtime.events.report,
      onEnded: hooks.onEnded,
    });
    this.#pollAlarm = new Alarm(runtime.clock, this.#poll);
    this.#dueAlarm = new Alarm(runtime.clock, this.#wake);
    this.lastPollAt = runtime.clock.now();
  }

  get isPaused(): boolean {
    return this.#pauses.has(this.holder.queue);
  }

  get isWorthClaiming(): boolean {
    return (this.#mayHaveWork || this.#isPollDue) && !this.isPaused;
  }

  /** Whether there is more to go on than that it is time to look. */
  get expectsWork(): boolean {
    return this.#mayHaveWork;
  }

  start(onPauseChange: () => void): void {
    const { store, queue } = this.holder;
    this.#stopWatching = [this.#pauses.watch(onPauseChange), store.adapter.watch(queue, this.#wake)];
  }

  stop(): void {
    for (const stop of this.#stopWatching.splice(0)) stop();
    this.#pollAlarm.clear();
    this.#dueAlarm.clear();
  }

  /** Never rejects: a failure is reported, and tried again later. */
  async claim(max: number): Promise<readonly Hold[]> {
    const { clock, events } = this.#runtime;
    // Cleared first, so that a wake-up during the claim is not lost.
    this.#mayHaveWork = false;
    this.#isPollDue = false;
    const askedAt = clock.now();
    try {
      const { holds, nextDueIn, isDrained } = await this.holder.claim({ max, maxBytes: CLAIM_BYTES });
      this.failures = 0;
      this.lastPollAt = clock.now();
      if (events.listeners.polled.length > 0) events.emit('polled', { queue: this.holder.queue, count: holds.length });
      if (holds.length > 0) this.#pollDelay = FIRST_POLL;
      if (!isDrained) this.#mayHaveWork = true;
      else if (this.#isWatching) {
        this.#pollAlarm.ringBy(this.lastPollAt + this.#pollDelay, 'poll');
        this.#pollDelay = Math.min(this.#pollDelay * 2, SLOWEST_POLL);
        if (nextDueIn !== undefined)
          this.#dueAlarm.ringBy(this.lastPollAt + (nextDueIn > 0 ? nextDueIn : OVERDUE_PAUSE));
      }
      return this.#wasSlow(this.lastPollAt - askedAt) ? await this.#confirmed(holds) : holds;
    } catch (error) {
      if (this.#isWatching) {
        this.#dueAlarm.ringBy(clock.now() + retryPause(++this.failures));
        events.report(error);
      }
      return [];
    }
  }

  #wasSlow(claimMs: number): boolean {
    const { lease, store } = this.holder;
    return claimMs > lease / 3 || (claimMs > SLOW_CLAIM && store.adapter.isLost !== undefined);
  }

  /** Renews a claim first, so that nothing starts which is about to lapse, or is with another consumer already. */
  async #confirmed(holds: readonly Hold[]): Promise<Hold[]> {
    if (holds[0]) await this.holder.confirm(holds[0]);
    return holds.filter((hold) => hold.state === 'held');
  }

  get #isWatching(): boolean {
    return this.#stopWatching.length > 0;
  }

  readonly #poll = (): void => {
    this.#isPollDue = true;
    this.#onChange();
  };

  readonly #wake = (): void => {
    this.#mayHaveWork = true;
    this.#onChange();
  };
}
