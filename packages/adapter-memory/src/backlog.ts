import { byArrival, byDueTime, byTurn, type Entry, type Position } from './entry.ts';
import { SortedList } from './sorted-list.ts';

/** The entries of one queue that nobody holds, in the orders in which they fall due, are listed and are claimed. */
export class Backlog {
  readonly delayed = new SortedList<Position, Entry>(byDueTime);
  /** Every due entry, including those that must wait for another of their group or key. */
  readonly ready = new SortedList<Position, Entry>(byArrival);
  /** The ready entries that wait for nothing. */
  readonly claimable = new SortedList<Entry>(byTurn);
  /** Counts the times that a claim could have had a new answer. */
  news = 0;
  #lastNumber = 0;

  /** Adds an entry behind all others of its state. */
  add(entry: Entry, state: 'ready' | 'delayed'): void {
    entry.arrival = ++this.#lastNumber;
    entry.turn = 0;
    this.#insert(entry, state);
  }

  /** Gives a ready entry its turn, behind all others that can be claimed. */
  admit(entry: Entry): void {
    entry.turn = ++this.#lastNumber;
    this.claimable.add(entry);
    this.news++;
  }

  /** Takes an entry out. It remembers its place, for `restore`. */
  remove(entry: Entry): void {
    (entry.state === 'ready' ? this.ready : this.delayed).delete(entry);
    if (entry.turn !== 0) this.claimable.delete(entry);
  }

  /** Returns a claimed entry to where it was. One with no turn was taken while delayed. */
  restore(entry: Entry): void {
    this.#insert(entry, entry.turn === 0 ? 'delayed' : 'ready');
    if (entry.turn !== 0) this.claimable.add(entry);
    this.news++;
  }

  #insert(entry: Entry, state: 'ready' | 'delayed'): void {
    entry.state = state;
    this[state].add(entry);
    if (state === 'delayed') this.news++;
  }
}
