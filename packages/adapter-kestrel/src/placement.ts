import type { StoredRecord, Timing } from '@ackord/core';
import { encodeItem, type Item, itemOf, nextStamp } from './item.ts';
import type { Names } from './names.ts';
import type { Entry } from './protocol/connection.ts';
import { nextStep, RUNG_TICKS } from './rungs.ts';

/** The Kestrel queues behind one queue, and which of them an item belongs in. */
export class Placement {
  readonly ready: string;
  readonly #rungName: (rung: number) => string;
  #rungs: readonly string[] | undefined;

  constructor(names: Names, queue: string) {
    this.ready = names.ready(queue);
    this.#rungName = (rung) => names.rung(queue, rung);
  }

  get rungs(): readonly string[] {
    this.#rungs ??= RUNG_TICKS.map((_, rung) => this.#rungName(rung));
    return this.#rungs;
  }

  /** For a record that is sent or put back. */
  ofRecord(record: StoredRecord & Timing, now: number): Entry {
    const dueAt = record.delay === undefined ? record.at : Math.ceil(now + record.delay);
    return this.ofItem(itemOf(record, dueAt), now, now);
  }

  /** For an item that is ready if it is due by `readyBy`. */
  ofItem(item: Item, now: number, readyBy: number): Entry {
    if (item.dueAt === undefined || item.dueAt <= readyBy) {
      return { name: this.ready, data: encodeItem(item, nextStamp()) };
    }
    const { rung, leaveAt } = nextStep(item.dueAt, now);
    // It keeps its stamp from rung to rung, which settles the order of those that are due together.
    return { name: this.rungs[rung] as string, data: encodeItem(item, item.stamp ?? nextStamp(), leaveAt) };
  }
}
