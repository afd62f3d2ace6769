import { setImmediate } from 'node:timers';
import type { RegistryChange } from '../adapter/capabilities.ts';
import { Alarm } from '../clock.ts';
import { UsageError } from '../errors.ts';
import { storeKeyOf } from '../names.ts';
import { checkSynchronous, show } from '../options.ts';
import { packValue, Table, unpackValue } from '../store/registry.ts';
import type { Attempt, Step, Workplace } from './attempt.ts';
import { expiryOf, type RateLimit, UNUSED, type Usage, Window } from './rate-limit.ts';

const SWEEP_INTERVAL = 60_000;
const PAUSE_AFTER_FAILURE = 1000;

/** Told how long its message must wait: 0 if it may start now. */
type Applicant = (delay: number) => void;

/** What this process knows of one key. */
interface KeyState {
  /** The stored value as last seen. Others only ever use more, so a refusal based on it needs no round trip. */
  stored: string | undefined;
  /** The first moment that no message which this process put off is due at. */
  nextTurn: number;
  /** The last opening of the window that a message was put off to. */
  lastOpening: number;
}

const usageOf = (stored: string | undefined) => (stored === undefined ? UNUSED : unpackValue<Usage>(stored));

/** Admits messages under a shared rate limit, and puts the rest off, each to a turn of its own so that none spins. */
export class Limiter {
  readonly #report: (error: unknown) => void;
  readonly #rateLimit: RateLimit;
  readonly #window: Window;
  readonly #table: Table;
  readonly #scope: string;
  readonly #keys = new Map<string, KeyState>();
  readonly #sweepAlarm: Alarm;
  #applicants = new Map<string, Applicant[]>();
  #isBusy = false;
  #isClosed = false;

  /** `type` is that of the handler that has the limit, if it is not the consumer's. */
  constructor({ runtime, settings }: Workplace, rateLimit: RateLimit, type: string | undefined) {
    const queues = settings.queues.toSorted();
    const queue = queues[0] as string;
    this.#report = runtime.events.report;
    this.#rateLimit = rateLimit;
    this.#window = new Window(rateLimit);
    this.#table = new Table(runtime.storeFor(queue), { name: 'limits', queue }, 'A rate limit');
    this.#scope = storeKeyOf(JSON.stringify([queues, type]));
    this.#sweepAlarm = new Alarm(runtime.clock, () => void this.#sweep());
  }

  /** `next`, for the messages that are admitted. */
  before(next: Step): Step {
    return async (attempt) => {
      const key = this.#keyOf(attempt);
      attempt.throttle ??= (until) => this.#holdBack(key, until);
      const delay = await new Promise<number>((applicant) => this.#apply(key, applicant));
      return delay > 0 ? attempt.decide({ kind: 'defer', timing: { delay } }) : next(attempt);
    };
  }

  close(): void {
    this.#isClosed = true;
    this.#sweepAlarm.clear();
  }

  #keyOf({ message }: Attempt): string {
    if (!this.#rateLimit.by) return this.#scope;
    const key = checkSynchronous(this.#rateLimit.by(message), 'rateLimit.by');
    if (typeof key !== 'string') throw new UsageError(`rateLimit.by must return a string, not ${show(key)}`);
    return `${this.#scope} ${storeKeyOf(key)}`;
  }

  #stateOf(key: string): KeyState {
    let state = this.#keys.get(key);
    if (!state) {
      state = { stored: undefined, nextTurn: 0, lastOpening: 0 };
      this.#keys.set(key, state);
      this.#sweepLater();
    }
    return state;
  }

  #apply(key: string, applicant: Applicant): void {
    this.#applicants.get(key)?.push(applicant) ?? this.#applicants.set(key, [applicant]);
    if (this.#isBusy) return;
    this.#isBusy = true;
    setImmediate(this.#run);
  }

  readonly #run = async (): Promise<void> => {
    const round = this.#applicants;
    this.#applicants = new Map();
    try {
      while (round.size > 0) await this.#decide(round);
    } catch (error) {
      if (!this.#isClosed) this.#report(error);
      for (const applicant of [...round.values()].flat()) applicant(PAUSE_AFTER_FAILURE);
    }
    this.#isBusy = this.#applicants.size > 0;
    if (this.#isBusy) setImmediate(this.#run);
  };

  /** Answers the keys whose stored value was as expected, and leaves the others in `round` with a fresh one. */
  async #decide(round: Map<string, Applicant[]>): Promise<void> {
    const now = this.#table.store.now();
    const answer = (key: string, admitted: number, usage: Usage) => {
      for (const [index, applicant] of (round.get(key) ?? []).entries()) {
        applicant(index < admitted ? 0 : this.#takeTurn(key, usage, now));
      }
      round.delete(key);
    };
    const bids: (RegistryChange & { admitted: number; usage: Usage })[] = [];
    for (const [key, applicants] of round) {
      const expected = this.#stateOf(key).stored;
      const { admitted, usage } = this.#window.admit(usageOf(expected), applicants.length, now);
      if (admitted > 0) bids.push({ key, expected, value: packValue(usage), admitted, usage });
      else answer(key, 0, usage);
    }
    if (bids.length === 0) return;
    const made = await this.#table.swap(bids);
    for (const { key, value, admitted, usage } of bids.filter((_, index) => made[index])) {
      this.#stateOf(key).stored = value;
      answer(key, admitted, usage);
    }
    const outbid = [...round.keys()];
    const values = outbid.length > 0 ? await this.#table.read(outbid) : [];
    for (const [index, key] of outbid.entries()) this.#stateOf(key).stored = values[index];
  }

  #takeTurn(key: string, usage: Usage, now: number): number {
    const window = this.#window;
    const state = this.#stateOf(key);
    const opensAt = window.opensAt(usage, now);
    const spacing = window.span / window.limit;
    // A start that was late makes the next turn a moment early. Going to the back for that would waste the opening.
    const isNearMiss = opensAt - now < spacing / 2 && opensAt !== state.lastOpening;
    const turn = isNearMiss ? opensAt : Math.max(state.nextTurn, opensAt);
    if (turn === opensAt) state.lastOpening = opensAt;
    if (turn >= state.nextTurn) state.nextTurn = turn + spacing;
    return Math.ceil(turn - now);
  }

  async #holdBack(key: string, until: number): Promise<void> {
    const hold = (stored: string | undefined) => {
      const usage = usageOf(stored);
      return packValue({ ...usage, heldUntil: Math.max(usage.heldUntil, until) });
    };
    // This process knows at once; the others find out when their next swap fails.
    const state = this.#stateOf(key);
    state.stored = hold(state.stored);
    await this.#table.update(key, hold).catch(this.#report);
  }

  #sweepLater(): void {
    if (!this.#isClosed) this.#sweepAlarm.ringBy(this.#table.store.clock.now() + SWEEP_INTERVAL, 'poll');
  }

  /** Forgets the keys that have gone quiet, here and in the store. */
  async #sweep(): Promise<void> {
    const now = this.#table.store.now();
    try {
      for (const [key, { stored, nextTurn }] of this.#keys) {
        if (Math.max(expiryOf(usageOf(stored)), nextTurn) < now) this.#keys.delete(key);
      }
      const spent = [...(await this.#table.list())].filter(([, stored]) => expiryOf(usageOf(stored)) < now);
      while (spent.length > 0) {
        await this.#table.swap(spent.splice(-1000).map(([key, expected]) => ({ key, expected, value: undefined })));
      }
    } catch (error) {
      if (!this.#isClosed) this.#report(error);
    }
    if (this.#keys.size > 0) this.#sweepLater();
  }
}
