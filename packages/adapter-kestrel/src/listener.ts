import { sleep, systemClock } from '@ackord/core';
import type { Ladder } from './ladder.ts';
import type { Server } from './server.ts';

/** Nothing announces a delayed item, so the ladder is surveyed this often. */
const WAIT_MS = 400;
/** For a server whose peek cannot be left waiting. */
const POLL_MS = 100;

/** Notices other processes' sends to one queue on one server. It only peeks, and so never holds an item. */
export class Listener {
  readonly #server: Server;
  readonly #name: string;
  readonly #ladder: Ladder;
  readonly #wake: () => void;
  /** Whether a claim has found the queue empty since the last wake. Until one does, a peek would return at once. */
  #armed = true;
  #running: AbortController | undefined;
  #endPause: (() => void) | undefined;

  constructor(server: Server, name: string, ladder: Ladder, wake: () => void) {
    this.#server = server;
    this.#name = name;
    this.#ladder = ladder;
    this.#wake = wake;
  }

  start(): void {
    if (this.#running) return;
    this.#running = new AbortController();
    this.#armed = true;
    void this.#listen(this.#running.signal);
  }

  stop(): void {
    this.#running?.abort();
    this.#running = undefined;
    this.#endPause?.();
  }

  arm(): void {
    if (this.#armed) return;
    this.#armed = true;
    this.#endPause?.();
  }

  async #listen(signal: AbortSignal): Promise<void> {
    let resumed = false;
    while (!signal.aborted) {
      try {
        if (this.#server.down) throw this.#server.down;
        if (resumed) this.#wake();
        resumed = false;
        if ((await this.#hasNews(signal)) && !signal.aborted) {
          this.#armed = false;
          this.#wake();
        }
      } catch {
        // The server reports its own outage, once.
        resumed = true;
        await sleep(systemClock, POLL_MS, signal);
      }
    }
  }

  async #hasNews(signal: AbortSignal): Promise<boolean> {
    if (!this.#armed) {
      await this.#pause();
      if (this.#armed) return false;
    } else if (!this.#server.dialect.peeks) {
      await sleep(systemClock, POLL_MS, signal);
    } else if (await this.#peek(signal)) {
      return true;
    }
    if (signal.aborted) return false;
    const ladder = this.#ladder;
    return ladder.atRest(async () => {
      const known = ladder.nextAt ?? Number.POSITIVE_INFINITY;
      await ladder.survey();
      return Boolean(ladder.ready?.items) || ladder.mustMove || (ladder.nextAt ?? known) < known;
    });
  }

  #pause(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, WAIT_MS);
      this.#endPause = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  async #peek(signal: AbortSignal): Promise<boolean> {
    const connection = this.#server.borrow();
    const hangUp = () => connection.fail(new Error('nobody is watching'));
    signal.addEventListener('abort', hangUp);
    try {
      const startedAt = performance.now();
      const reply = connection.get(`${this.#name}/t=${WAIT_MS}/peek`);
      connection.graceMs = WAIT_MS;
      if (await reply) return true;
      // An alias or a deleted queue answers at once.
      if (performance.now() - startedAt < POLL_MS) await sleep(systemClock, POLL_MS, signal);
      return false;
    } finally {
      signal.removeEventListener('abort', hangUp);
      this.#server.giveBack(connection);
    }
  }
}
