import { oncePerTick } from '../async.ts';
import { Alarm } from '../clock.ts';
import { UsageError } from '../errors.ts';
import { show } from '../options.ts';
import { examine } from '../poison/inquiry.ts';
import { isSuspect } from '../poison/lapses.ts';
import { Solitude, type Tenant } from '../poison/solitude.ts';
import type { Runtime } from '../runtime.ts';
import type { Hold } from '../store/hold.ts';
import { Feed } from './feed.ts';
import type { ConsumerSettings } from './settings.ts';
import type { Slots } from './slots.ts';

const LARGEST_CLAIM = 2000;
const MOST_WAITING_BYTES = 8 * 1024 * 1024;
/** Claims pause while a slow store has this much to confirm. */
const MOST_UNSETTLED = 10_000;
const MOST_HELD_BYTES = 128 * 1024 * 1024;
/** Prefetched messages that have waited this long go back, for another consumer to take. */
const STALE_AFTER = 500;
const ACTIVATOR_POLL = 250;

/** The side of a consumer that works on messages. */
export interface Appetite {
  readonly slots: Slots;
  /** Messages that a handler or a filling batch has. */
  readonly working: number;
  /** How many more the filling batches would take. */
  readonly batchRoom: number;
  /** There are messages to `take`. `isClaiming`: the next claim has just been asked for. */
  onArrival(isClaiming: boolean): void;
  /** Releases what has been taken but has not reached its handler. */
  shedBatches(): void;
  onProgress(): void;
}

/** Decides when a consumer claims, from which queue, and how much. One claim is in flight at a time. */
export class Intake implements Tenant {
  readonly feeds: readonly Feed[];
  /** Messages that are claimed and not started. */
  waiting = 0;
  readonly #runtime: Runtime;
  readonly #settings: ConsumerSettings;
  readonly #appetite: Appetite;
  readonly #solitude: Solitude;
  readonly #staleAlarm: Alarm;
  readonly #activatorAlarm: Alarm;
  #waitingBytes = 0;
  #isRunning = false;
  #isClaiming = false;
  /** A claim that waits for activators has asked the store for nothing yet, so nobody need wait for it. */
  #isAsking = false;
  #isAmongSuspects = false;

  constructor(runtime: Runtime, settings: ConsumerSettings, appetite: Appetite) {
    this.#runtime = runtime;
    this.#settings = settings;
    this.#appetite = appetite;
    this.#solitude = Solitude.of(runtime.clock);
    this.#staleAlarm = new Alarm(runtime.clock, () => this.#shedStale());
    this.#activatorAlarm = new Alarm(runtime.clock, this.#fill);
    const hooks = { onChange: this.#fill, onEnded: () => this.#progress() };
    this.feeds = settings.queues.map((queue) => new Feed(runtime, queue, settings.lease, hooks));
  }

  get held(): number {
    return this.feeds.reduce((sum, feed) => sum + feed.holder.count, 0);
  }

  get occupancy(): number {
    return this.held + Number(this.#isClaiming && !this.#isAsking);
  }

  get isWorking(): boolean {
    return this.#appetite.working > 0;
  }

  start(): void {
    this.#solitude.tenants.add(this);
    for (const feed of this.feeds) {
      let wasPaused = feed.isPaused;
      feed.start(() => {
        if (feed.isPaused && !wasPaused) this.shed();
        wasPaused = feed.isPaused;
        this.fillSoon();
      });
    }
    this.#isRunning = true;
    this.fillSoon();
  }

  /** Claims no more, and releases what has not started. */
  stop(): void {
    this.#isRunning = false;
    for (const feed of this.feeds) feed.stop();
    this.#staleAlarm.clear();
    this.#activatorAlarm.clear();
    this.shed();
    const { suspect } = this.#solitude;
    const isOurs = this.feeds.some((feed) => feed.holder === suspect?.holder);
    if (isOurs && suspect?.state === 'held' && !suspect.occupant) suspect.holder.release(suspect);
  }

  /** Lets go of whatever is still held. */
  close(): void {
    this.#solitude.tenants.delete(this);
    for (const feed of this.feeds) feed.holder.close();
  }

  /** The next message to start, from the leftmost queue that has one waiting. */
  take(): Hold | undefined {
    for (const feed of this.feeds) if (feed.waiting.length > 0) return this.#shift(feed);
    return undefined;
  }

  shed(): void {
    for (const feed of this.feeds) this.#releaseWaiting(feed);
    this.#appetite.shedBatches();
  }

  resume(): void {
    this.fillSoon();
  }

  /** Waiting for the end of the tick lets every handler that ends in it count towards the claim. */
  readonly fillSoon = oncePerTick(() => this.#fill());

  readonly #fill = (): void => {
    if (this.#isClaiming || !this.#mayClaim()) return;
    const { slots, batchRoom } = this.#appetite;
    const prefetch = slots.prefetch(this.#runtime.clock.now());
    const wanted = slots.free + (slots.free > 0 ? Math.max(prefetch, batchRoom) : prefetch);
    // What waits from a later queue is no reason to pass over an earlier one.
    let ahead = 0;
    let chosen: Feed | undefined;
    let room = 0;
    for (const feed of this.feeds) {
      ahead += feed.waiting.length;
      if (ahead >= wanted || ahead > slots.free + prefetch / 2) break;
      if (!feed.isWorthClaiming) continue;
      // Mere polls take turns, or those of many idle queues could come round before a later queue is ever reached.
      if (!chosen || feed.lastPollAt < chosen.lastPollAt) {
        chosen = feed;
        room = wanted - ahead;
      }
      if (feed.expectsWork) break;
    }
    if (chosen) void this.#claim(chosen, this.#isAmongSuspects ? 1 : Math.min(room, LARGEST_CLAIM));
  };

  #mayClaim(): boolean {
    if (!this.#isRunning || this.#solitude.suspect || this.#waitingBytes > MOST_WAITING_BYTES) return false;
    const unsettled = this.held - this.waiting - this.#appetite.working;
    if (unsettled <= 0) return true;
    return unsettled < MOST_UNSETTLED && this.feeds.reduce((sum, feed) => sum + feed.holder.bytes, 0) < MOST_HELD_BYTES;
  }

  async #claim(feed: Feed, max: number): Promise<void> {
    this.#isClaiming = true;
    const { clock } = this.#runtime;
    const askedAt = clock.now();
    const isActive = this.#settings.activators.length === 0 || (await this.#askActivators());
    const holds = isActive && this.#isRunning && !this.#solitude.suspect ? await feed.claim(max) : [];
    this.#isClaiming = false;
    const suspect = holds.find(isSuspect);
    if (holds.length > 0) this.#isAmongSuspects = suspect !== undefined;
    if (!this.#isRunning || this.#solitude.suspect || feed.isPaused) {
      for (const hold of holds) feed.holder.release(hold);
    } else if (suspect) {
      for (const hold of holds) if (hold !== suspect) feed.holder.release(hold);
      void this.#admit(feed, suspect);
    } else if (holds.length > 0) {
      if (this.waiting + this.#appetite.working === 0) this.#appetite.slots.discountWait(askedAt, clock.now());
      this.#accept(feed, holds);
    }
    if (isActive && holds.length === 0) this.#fill();
    this.#solitude.review();
    this.#appetite.onProgress();
  }

  async #admit(feed: Feed, suspect: Hold): Promise<void> {
    await examine(this.#runtime, this.#solitude, suspect);
    if (suspect.state !== 'held') return;
    if (feed.isPaused) feed.holder.release(suspect);
    else this.#accept(feed, [suspect]);
  }

  #accept(feed: Feed, holds: readonly Hold[]): void {
    for (const hold of holds) {
      feed.waiting.push(hold);
      this.#waitingBytes += hold.size;
    }
    this.waiting += holds.length;
    // The next claim travels while this one is worked.
    if (feed.expectsWork) this.#fill();
    this.#appetite.onArrival(this.#isClaiming);
    if (this.waiting > 0 && this.#isRunning) this.#staleAlarm.ringBy(this.#runtime.clock.now() + STALE_AFTER);
  }

  async #askActivators(): Promise<boolean> {
    let isActive = true;
    this.#isAsking = true;
    try {
      for (const activator of this.#settings.activators) {
        isActive &&= await activator();
        if (typeof isActive !== 'boolean')
          throw new UsageError(`An activator must answer true or false, not ${show(isActive)}`);
      }
    } catch (error) {
      this.#runtime.events.report(error);
      isActive = false;
    }
    this.#isAsking = false;
    if (!isActive && this.#isRunning) {
      for (const feed of this.feeds) this.#releaseWaiting(feed);
      this.#activatorAlarm.ringBy(this.#runtime.clock.now() + ACTIVATOR_POLL, 'poll');
    }
    return isActive;
  }

  #progress(): void {
    this.#solitude.review();
    this.#appetite.onProgress();
    this.fillSoon();
  }

  #shedStale(): void {
    const now = this.#runtime.clock.now();
    for (const feed of this.feeds) {
      const claimedAt = feed.waiting.at(0)?.grant.claimedAt;
      if (claimedAt === undefined) continue;
      if (now - claimedAt >= STALE_AFTER) this.#releaseWaiting(feed);
      else this.#staleAlarm.ringBy(claimedAt + STALE_AFTER);
    }
  }

  #releaseWaiting(feed: Feed): void {
    while (feed.waiting.length > 0) {
      const hold = this.#shift(feed);
      if (hold.state === 'held') feed.holder.release(hold);
    }
  }

  #shift(feed: Feed): Hold {
    const hold = feed.waiting.shift() as Hold;
    this.waiting--;
    this.#waitingBytes -= hold.size;
    return hold;
  }
}
