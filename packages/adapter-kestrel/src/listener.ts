import { sleep, systemClock } from '@ackord/core';
import type { Ladder } from './ladder.ts';
import type { Server } from './server.ts';

const PEEK_MS = 5000;
/** Nothing announces a delayed item, so the ladder never goes longer than this without a survey. */
const SURVEY_MS = 500;
/** For a server whose peek cannot be left waiting, and after a failure. */
const POLL_MS = 100;

/** Notices other processes' sends to one queue on one server. It only peeks, and so never holds an item. */
export class Listener {
  readonly #server: Server;
  readonly #name: string;
  readonly #ladder: Ladder;
  readonly #wake: () => void;
  #running: AbortController | undefined;
  #peekingFor: AbortSignal | undefined;

  constructor(server: Server, name: string, ladder: Ladder, wake: () => void) {
    this.#server = server;
    this.#name = name;
    this.#ladder = ladder;
    this.#wake = wake;
  }

  start(): void {
    if (this.#running) return;
    this.#running = new AbortController();
    this.arm();
    void this.#survey(this.#running.signal);
  }

  stop(): void {
    this.#running?.abort();
    this.#running = undefined;
  }

  /** Waits for the next ready item, and wakes once. Call it when a claim has found the queue empty. */
  arm(): void {
    const signal = this.#running?.signal;
    if (!signal || this.#peekingFor === signal || !this.#server.dialect.peeks) return;
    this.#peekingFor = signal;
    void this.#untilItem(signal).then(() => {
      if (signal.aborted) return;
      this.#peekingFor = undefined;
      this.#wake();
    });
  }

  async #untilItem(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const startedAt = performance.now();
      // The server reports its own outage, once.
      if (!this.#server.down && (await this.#peek(signal).catch(() => false))) return;
      // An alias or a deleted queue answers at once.
      if (performance.now() - startedAt < POLL_MS) await sleep(systemClock, POLL_MS, signal);
    }
  }

  async #peek(signal: AbortSignal): Promise<boolean> {
    const connection = this.#server.borrow();
    const hangUp = () => connection.fail(new Error('nobody is watching'));
    signal.addEventListener('abort', hangUp);
    try {
      const reply = connection.get(`${this.#name}/t=${PEEK_MS}/peek`);
      connection.graceMs = PEEK_MS;
      return (await reply) !== undefined;
    } finally {
      signal.removeEventListener('abort', hangUp);
      this.#server.giveBack(connection);
    }
  }

  async #survey(signal: AbortSignal): Promise<void> {
    let wasFailing = false;
    while (!signal.aborted) {
      const period = this.#server.dialect.peeks ? SURVEY_MS : POLL_MS;
      await sleep(systemClock, Math.max(POLL_MS, period - this.#ladder.age), signal);
      if (signal.aborted || (!wasFailing && this.#ladder.age < period - POLL_MS / 2)) continue;
      const hasNews = this.#server.down ? undefined : await this.#ladder.hasNews().catch(() => undefined);
      if (!signal.aborted && (hasNews || (hasNews === false && wasFailing))) this.#wake();
      wasFailing = hasNews === undefined;
    }
  }
}
