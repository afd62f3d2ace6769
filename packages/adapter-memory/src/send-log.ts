import type { SendResults, SendToken } from '@ackord/core';

const MEMORY_MS = 10 * 60_000;

interface LastBatch {
  readonly sequence: number;
  readonly results: SendResults;
}

/** Remembers each sender's last batch for at least 10 minutes, so that repeating a send stores nothing. */
export class SendLog {
  #recent = new Map<string, LastBatch>();
  #older = new Map<string, LastBatch>();
  #recentSince = Number.NEGATIVE_INFINITY;

  /** Calls `store`, unless this batch or a later one of its sender was stored already. */
  once({ sender, sequence }: SendToken, now: number, store: () => SendResults): SendResults {
    if (now - this.#recentSince >= MEMORY_MS) {
      this.#older = this.#recent;
      this.#recent = new Map();
      this.#recentSince = now;
    }
    const last = this.#recent.get(sender) ?? this.#older.get(sender);
    if (last && sequence <= last.sequence) return sequence === last.sequence ? last.results : undefined;
    const results = store();
    this.#recent.set(sender, { sequence, results });
    return results;
  }
}
