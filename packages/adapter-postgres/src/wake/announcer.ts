import { setImmediate as nextTurn } from 'node:timers/promises';
import { sleep, systemClock } from '@ackord/core';
import type { Database } from '../database.ts';
import { textArrayOf } from '../sql.ts';

const QUIET_MS = 2;
const LONGEST_GAP_MS = 16;
const DEADLINE_MS = 2000;

/**
 * Sends notifications after the commits that they tell of, since NOTIFY holds one lock for the whole server until its
 * own commit is flushed. The first goes at once; under a steady stream they are gathered for up to 16 ms.
 */
export class Announcer {
  readonly #database: Database;
  readonly #channel: string;
  readonly #payloads = new Set<string>();
  readonly #closing = new AbortController();
  #added = 0;
  #lastTurn = Number.NEGATIVE_INFINITY;
  #sending: Promise<void> | undefined;

  constructor(database: Database, channel: string) {
    this.#database = database;
    this.#channel = channel;
  }

  add(payload: string): void {
    this.#payloads.add(payload);
    this.#added++;
    this.#sending ??= this.#sendAll();
  }

  /** Whether it has been quiet, so that the caller may send one notification itself. */
  takeTurn(): boolean {
    if (this.#sending) return false;
    const now = performance.now();
    if (now - this.#lastTurn < QUIET_MS) return false;
    this.#lastTurn = now;
    return true;
  }

  /** Resolves once what was added has been sent. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#sending;
  }

  async #sendAll(): Promise<void> {
    // A watcher in this process gets the connection first.
    await nextTurn();
    for (let gap = 1; this.#payloads.size > 0; gap = this.#added > 1 ? Math.min(gap * 2, LONGEST_GAP_MS) : 1) {
      const payloads = [...this.#payloads];
      this.#payloads.clear();
      this.#added = 0;
      await this.#send(payloads);
      await sleep(systemClock, gap, this.#closing.signal);
    }
    this.#sending = undefined;
  }

  async #send(payloads: string[]): Promise<void> {
    const text = 'select pg_notify($1, payload) from unnest($2::text[]) payload';
    const deadline = new AbortController();
    const cancel = systemClock.after(DEADLINE_MS, () => deadline.abort());
    // A lost wake-up costs a consumer one poll, and the next real call reports whatever is wrong.
    await this.#database
      .query({ text, values: [this.#channel, textArrayOf(payloads)] }, deadline.signal)
      .catch(() => {});
    cancel();
  }
}
