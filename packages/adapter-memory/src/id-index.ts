import type { Entry } from './entry.ts';

/** Entries by message id, which several may share. */
export class IdIndex {
  readonly #entries = new Map<string, Entry | Set<Entry>>();

  add(entry: Entry): void {
    const known = this.#entries.get(entry.id);
    if (known instanceof Set) known.add(entry);
    else this.#entries.set(entry.id, known ? new Set([known, entry]) : entry);
  }

  delete(entry: Entry): void {
    const known = this.#entries.get(entry.id);
    if (known instanceof Set && known.size > 1) known.delete(entry);
    else this.#entries.delete(entry.id);
  }

  /** One that is not held, if there is a choice. */
  find(id: string): Entry | undefined {
    const known = this.#entries.get(id);
    if (!(known instanceof Set)) return known;
    for (const entry of known) if (entry.state !== 'active') return entry;
    return known.values().next().value;
  }
}
