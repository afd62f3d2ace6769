import { Alarm } from '../clock.ts';
import { packValue, Table } from './registry.ts';
import type { Store } from './store.ts';

const POLL_INTERVAL = 500;

/** Which of a store's queues are paused. One poll serves all of a client's consumers, and runs only while it has any. */
export class Pauses {
  readonly #store: Store;
  readonly #report: (error: unknown) => void;
  readonly #watchers = new Set<() => void>();
  readonly #alarm: Alarm;
  #paused = new Set<string>();
  #reads = 0;
  #newestApplied = 0;

  constructor(store: Store, report: (error: unknown) => void) {
    this.#store = store;
    this.#report = report;
    this.#alarm = new Alarm(store.clock, () => void this.#poll());
  }

  /** As of the last poll. */
  has(queue: string): boolean {
    return this.#paused.has(queue);
  }

  async isPaused(queue: string): Promise<boolean> {
    return (await this.#table().listPatiently()).has(queue);
  }

  async set(queue: string, paused: boolean): Promise<void> {
    await this.#table().update(queue, () => (paused ? packValue(true) : undefined));
    const queues = new Set(this.#paused);
    if (paused) queues.add(queue);
    else queues.delete(queue);
    this.#apply(queues, ++this.#reads);
  }

  /** Brings `has` up to date, for a consumer that is about to start. */
  async refresh(): Promise<void> {
    if (!this.#store.adapter.capabilities.registry) return;
    const read = ++this.#reads;
    this.#apply(new Set((await this.#table().listPatiently()).keys()), read);
  }

  /** Calls `onChange` when any queue is paused or resumed, until the returned function is called. */
  watch(onChange: () => void): () => void {
    this.#watchers.add(onChange);
    this.#pollLater();
    return () => {
      this.#watchers.delete(onChange);
      if (this.#watchers.size === 0) this.#alarm.clear();
    };
  }

  #table(): Table {
    return new Table(this.#store, { name: 'paused' }, 'Pausing a queue');
  }

  #pollLater(): void {
    if (this.#watchers.size === 0 || !this.#store.adapter.capabilities.registry) return;
    this.#alarm.ringBy(this.#store.clock.now() + POLL_INTERVAL, 'poll');
  }

  async #poll(): Promise<void> {
    const read = ++this.#reads;
    try {
      this.#apply(new Set((await this.#table().list()).keys()), read);
    } catch (error) {
      if (this.#watchers.size > 0) this.#report(error);
    }
    this.#pollLater();
  }

  /** An answer may be overtaken by a later one, or by this client's own change. */
  #apply(paused: Set<string>, read: number): void {
    if (read < this.#newestApplied) return;
    this.#newestApplied = read;
    if (paused.size === this.#paused.size && [...paused].every((queue) => this.#paused.has(queue))) return;
    this.#paused = paused;
    for (const onChange of this.#watchers) onChange();
  }
}
