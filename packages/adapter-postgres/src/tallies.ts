import type { Database } from './database.ts';

/** `stats` reads this many rows in a few milliseconds. */
const MOST_UNTALLIED = 4000;
const DEADLINE_MS = 15_000;

/** Has the server count long backlogs ahead of time, in the background, so that `stats` need not read all their rows. */
export class Tallies {
  readonly #database: Database;
  readonly #sentTo = new Set<string>();
  readonly #behind = new Set<string>();
  #sends = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  noteSend(queue: string): void {
    this.#sentTo.add(queue);
    if (++this.#sends % MOST_UNTALLIED !== 0) return;
    for (const each of this.#sentTo) this.#catchUp(each);
    this.#sentTo.clear();
  }

  /** For runs that this process did not send, as from SQL. */
  noteUntallied(queue: string, runs: number): void {
    if (runs >= MOST_UNTALLIED) this.#catchUp(queue);
  }

  #catchUp(queue: string): void {
    const isIdle = this.#behind.size === 0;
    this.#behind.add(queue);
    if (isIdle) void this.#tallyAll();
  }

  async #tallyAll(): Promise<void> {
    for (const queue of this.#behind) {
      while (await this.#addTally(queue));
      this.#behind.delete(queue);
    }
  }

  /** A failure only leaves `stats` more to read, and the next real call reports whatever is wrong. */
  #addTally(queue: string): Promise<boolean> {
    return this.#database
      .call<boolean>('add_tally', [this.#database.nameOf(queue)], AbortSignal.timeout(DEADLINE_MS))
      .catch(() => false);
  }
}
