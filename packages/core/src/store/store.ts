import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers';
import { type AdapterCapabilities, CAPABILITIES, type Capability } from '../adapter/capabilities.ts';
import type { Adapter, NewRecord } from '../adapter/contract.ts';
import { retryPause } from '../async.ts';
import { type Clock, sleep } from '../clock.ts';
import { AckordError, ClosedError, describeError, StoreError, UnavailableError, UnsupportedError } from '../errors.ts';

/** How long one call to an adapter may take. */
export const CALL_TIMEOUT = 10_000;
/** How long a failing store is tried. With the last call's time, every operation settles within 30 s. */
export const PATIENCE = 25_000;
/** The last call may run this far past the patience. */
export const LAST_CALL = 4000;
/** Clocks this close count as equal, so that a healthy machine's timestamps are its own. */
const CLOCK_TOLERANCE = 100;

/** Whether trying again may help. */
export function isTransient(error: unknown): boolean {
  return error instanceof UnavailableError || error instanceof StoreError;
}

/** An adapter as the core uses it: every call has a deadline and fails with one of our errors. */
export class Store {
  readonly adapter: Adapter;
  readonly clock: Clock;
  readonly capabilities: Readonly<Record<Capability, boolean>>;
  readonly holdsBareItems: boolean;
  readonly #closing = new AbortController();
  /** Making a signal costs more than a small call, so those that never aborted are used again. */
  readonly #spareControllers: AbortController[] = [];
  readonly #pending = new Set<(error: Error) => void>();
  #clockOffset = 0;

  constructor(adapter: Adapter, clock: Clock) {
    this.adapter = adapter;
    this.clock = clock;
    const has = CAPABILITIES.map((name) => [name, Boolean(adapter.capabilities[name])]);
    this.capabilities = Object.freeze(Object.fromEntries(has));
    this.holdsBareItems = this.capabilities.bare;
    setMaxListeners(0, this.closed);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** The store's time, so that machines whose clocks disagree still agree on expiry, schedules and rate limits. */
  now(localNow = this.clock.now()): number {
    return localNow + this.#clockOffset;
  }

  /** Takes note of the store's time, as read by a call that started at `askedAt`. */
  observeTime(storeTime: number, askedAt: number): void {
    const answeredAt = this.clock.now();
    const fits = (offset: number, slack: number) =>
      storeTime - offset >= askedAt - slack && storeTime - offset <= answeredAt + slack;
    if (fits(this.#clockOffset, CLOCK_TOLERANCE)) return;
    this.#clockOffset = fits(0, CLOCK_TOLERANCE) ? 0 : Math.round(storeTime - (askedAt + answeredAt) / 2);
  }

  /** The capability, or an `UnsupportedError` that names `use`. */
  require<Name extends Capability>(name: Name, use: string): NonNullable<AdapterCapabilities[Name]> {
    const capability = this.adapter.capabilities[name];
    if (!capability) throw new UnsupportedError(name, this.adapter.name, use);
    return capability;
  }

  /** Refuses a record that needs what this store lacks. */
  checkSupport({ priority, group, unique }: NewRecord): void {
    if (priority !== undefined) this.require('priority', 'A message with a priority');
    if (group !== undefined) this.require('groups', 'A message with a group');
    if (unique !== undefined) this.require('unique', 'A unique message');
  }

  /** Tries once. */
  call<Result>(what: string, run: (signal: AbortSignal) => Promise<Result>, timeout = CALL_TIMEOUT): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.closed.aborted) return reject(this.closed.reason);
      const controller = this.#spareControllers.pop() ?? new AbortController();
      const abandon = (error: Error) => {
        if (!this.#pending.delete(abandon)) return;
        cancelTimer();
        reject(error);
        controller.abort(error);
      };
      const finish = () => {
        cancelTimer();
        if (this.#pending.delete(abandon)) this.#spareControllers.push(controller);
      };
      const fail = (error: unknown) => {
        finish();
        reject(this.wrap(what, error));
      };
      // After a blocked event loop, timers run before the answer that is already waiting has been read.
      const cancelTimer = this.clock.after(timeout, () => {
        setImmediate(abandon, new StoreError(`${this.adapter.name} did not answer within ${timeout} ms (${what})`));
      });
      this.#pending.add(abandon);
      try {
        run(controller.signal).then((result) => {
          finish();
          resolve(result);
        }, fail);
      } catch (error) {
        fail(error);
      }
    });
  }

  /** Tries until it works or patience, counted from `since`, runs out. Only for calls that are harmless to repeat. */
  async persist<Result>(what: string, run: (signal: AbortSignal) => Promise<Result>, since?: number): Promise<Result> {
    return this.#retry(what, run, isTransient, since);
  }

  /** As `persist`, for a call that is repeated only if it surely had no effect. */
  async change<Result>(what: string, run: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    return this.#retry(what, run, (error) => error instanceof UnavailableError);
  }

  /** A backend's own error as one of ours. */
  wrap(what: string, error: unknown): Error {
    if (error instanceof AckordError) return error;
    return new StoreError(`${this.adapter.name} failed (${what}): ${describeError(error)}`, { cause: error });
  }

  async close(): Promise<void> {
    this.#closing.abort(new ClosedError('The client is closed'));
    for (const abandon of this.#pending)
      abandon(new StoreError(`The client closed before ${this.adapter.name} answered`));
    await this.adapter.close();
  }

  async #retry<Result>(
    what: string,
    run: (signal: AbortSignal) => Promise<Result>,
    mayRepeat: (error: unknown) => boolean,
    since = this.clock.now(),
  ): Promise<Result> {
    const deadline = since + PATIENCE;
    for (let failures = 1; ; failures++) {
      try {
        // These calls may scan a whole queue, so one gets all the time that is left.
        return await this.call(what, run, deadline + LAST_CALL - this.clock.now());
      } catch (error) {
        if (!mayRepeat(error) || this.clock.now() >= deadline) throw error;
        await sleep(this.clock, retryPause(failures), this.closed);
      }
    }
  }
}
