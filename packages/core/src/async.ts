import { setImmediate } from 'node:timers';

export function isPromiseLike<Value>(value: Value | PromiseLike<Value>): value is PromiseLike<Value> {
  return typeof (value as PromiseLike<Value> | undefined)?.then === 'function';
}

export function ignore(): void {}

/** Returns a function that runs `work` at the end of this turn of the event loop, once however often it is called. */
export function oncePerTick(work: () => void): () => void {
  let scheduled = false;
  const run = () => {
    scheduled = false;
    work();
  };
  return () => {
    if (scheduled) return;
    scheduled = true;
    setImmediate(run);
  };
}

/** Lets callers wait until something is true. Its owner calls `check` when that may have changed. */
export class Watchpoint {
  #waiters: { isMet: () => boolean; resolve: () => void }[] = [];

  until(isMet: () => boolean): Promise<void> {
    return isMet() ? Promise.resolve() : new Promise((resolve) => this.#waiters.push({ isMet, resolve }));
  }

  check(): void {
    if (this.#waiters.length === 0) return;
    this.#waiters = this.#waiters.filter(({ isMet, resolve }) => {
      if (!isMet()) return true;
      resolve();
      return false;
    });
  }
}

/** The pause before trying a failed call again: 50 ms, doubling to about a second. */
export function retryPause(failures: number): number {
  return Math.min(50 * 2 ** (failures - 1), 900) * (0.75 + Math.random() / 4);
}
