import { type Client, type Queue, type QueueStats, systemClock, UnavailableError, within } from '@ackord/core';

/** How much of the past a chart shows. */
export const HISTORY_MS = 5 * 60_000;
/** Visitors share a count that is younger than this. */
const FRESH_MS = 1000;
const PATIENCE_MS = 5000;

/** A queue at one moment. */
export interface Sample extends QueueStats {
  readonly at: number;
  readonly isPaused: boolean;
}

/** A queue's samples, oldest first, and the last of them. */
export interface Watched {
  readonly name: string;
  readonly history: readonly Sample[];
  readonly now: Sample;
}

/** The client rides out an outage for 25 s, and a page should say so sooner. */
export async function promptly<Result>(work: Promise<Result>): Promise<Result> {
  if (await within(systemClock, PATIENCE_MS, work)) return work;
  throw new UnavailableError(`The store has not answered for ${PATIENCE_MS / 1000} s`);
}

/** Counts queues when a page asks, and remembers the counts for the charts. With no visitor it costs nothing. */
export class Monitor {
  readonly client: Client;
  readonly queue: (name: string) => Queue;
  readonly #histories = new Map<string, Sample[]>();
  readonly #counting = new Map<string, Promise<Watched>>();

  constructor(client: Client, queue: (name: string) => Queue) {
    this.client = client;
    this.queue = queue;
  }

  /** A queue that has just been emptied stays among them, so that its row does not flicker. */
  async names(): Promise<string[]> {
    this.#forgetOld();
    const isBusy = ({ ready, delayed, active, dead }: Sample) => ready + delayed + active + dead > 0;
    const recent = [...this.#histories].flatMap(([name, history]) => (history.some(isBusy) ? name : []));
    return [...new Set([...(await promptly(this.client.queues())), ...recent])].sort();
  }

  /** `force` counts anew, after a change. */
  async watch(name: string, force = false): Promise<Watched> {
    const history = this.#histories.get(name) ?? [];
    const now = history.at(-1);
    if (now && !force && Date.now() - now.at < FRESH_MS) return { name, history, now };
    let counting = force ? undefined : this.#counting.get(name);
    if (!counting) {
      counting = this.#count(name).finally(() => this.#counting.delete(name));
      this.#counting.set(name, counting);
    }
    return promptly(counting);
  }

  async #count(name: string): Promise<Watched> {
    const queue = this.queue(name);
    const [stats, isPaused] = await Promise.all([queue.stats(), queue.capabilities.registry && queue.isPaused()]);
    const now = { ...stats, isPaused, at: Date.now() };
    const history = [...(this.#histories.get(name) ?? []).filter(({ at }) => now.at - at < HISTORY_MS), now];
    // Counted last means last in the map, so the stalest are always at its start.
    this.#histories.delete(name);
    this.#histories.set(name, history);
    this.#forgetOld();
    return { name, history, now };
  }

  #forgetOld(): void {
    for (const [name, history] of this.#histories) {
      if (Date.now() - (history.at(-1)?.at ?? 0) < HISTORY_MS) return;
      this.#histories.delete(name);
    }
  }
}
