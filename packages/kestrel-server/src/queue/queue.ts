import type { QueueSettings } from '../config.ts';
import type { Disk } from '../journal/disk.ts';
import type { Segment } from '../journal/folder.ts';
import { Journal, type JournalOwner } from '../journal/journal.ts';
import type { Snapshot } from '../journal/pack.ts';
import { Receipt } from '../journal/receipt.ts';
import { ADD_HEADER, Item } from '../journal/records.ts';
import type { Committer, Turn } from '../turn.ts';
import type { MemoryBudget } from './backlog.ts';
import { Contents, type Opened } from './contents.ts';
import { dropExpired, isExpired, moveExpired } from './expiry.ts';
import { replay } from './replay.ts';

/** What a queue needs from the server. */
export interface QueueHost {
  readonly disk: Disk;
  readonly turn: Turn;
  readonly budget: MemoryBudget;
  readonly counters: { total_items: number };
  queue(name: string): Queue;
}

/** A read that waits for an item. Either call takes it off the queue's list, if it is over. */
export interface Waiter {
  /** The queue has an item. */
  wake(): void;
  /** None will come. */
  dismiss(): void;
}

/** One queue's rules: limits, expiry, waiters, and when its journal is written. */
export class Queue implements JournalOwner, Committer {
  readonly name: string;
  readonly contents: Contents;
  readonly journal: Journal | undefined;
  readonly waiters = new Set<Waiter>();
  readonly createdAt = Date.now();
  readonly counters = { added: 0, expired: 0, discarded: 0, opened: 0, returned: 0, flushes: 0 };
  settings: QueueSettings;
  /** When the item that was read last had been added. */
  lastReadAddedAt = 0;
  readonly #host: QueueHost;
  /** -1 once room has been made for it. */
  #lastAddedSize = -1;
  #isChanged = false;
  /** Since the last sweep. */
  #wasBusy = true;
  #isExpiring = false;
  #isClosed = false;

  /** A queue that has files keeps its journal whatever `keepJournal` says, so that a setting never deletes items. */
  constructor(name: string, settings: QueueSettings, host: QueueHost, files?: Segment[]) {
    this.name = name;
    this.settings = settings;
    this.#host = host;
    this.journal = settings.keepJournal || files ? new Journal(this, host.disk, files) : undefined;
    this.contents = new Contents(host.budget, this.journal?.segments ?? []);
    this.configure(settings);
    if (files) this.counters.added = replay(this.contents, files, host.disk);
    this.contents.marks = this.journal?.marks;
    this.contents.giveBackAll();
    this.contents.backlog.rest();
    this.#changed();
  }

  get packedSize(): number {
    return this.contents.packedSize;
  }

  /** Whether it holds nothing: waiting, open or about to be written. */
  get isVacant(): boolean {
    return this.packedSize === 0 && !this.journal?.adds.items.length;
  }

  configure(settings: QueueSettings): void {
    this.settings = settings;
    this.contents.maxMemorySize = settings.maxMemorySize;
  }

  /** Copies the item. It can be read once the journal is written, at the end of the turn. */
  add(item: Item): Receipt {
    const { settings, journal } = this;
    if (item.size > settings.maxItemSize) return Receipt.refused;
    if (settings.fanoutOnly && !this.name.includes('+')) return Receipt.stored;
    this.expire(item.addedAt);
    if (this.#isFull()) return Receipt.refused;
    this.#changed();
    const expiresAt = Math.min(item.expiresAt || Infinity, item.addedAt + settings.maxAge);
    const capped =
      expiresAt === Infinity ? item : new Item(item.buffer, item.start, item.size, item.addedAt, expiresAt);
    if (journal) return journal.add(capped);
    this.contents.backlog.push(new Item(item.buffer, item.start, item.size, item.addedAt, capped.expiresAt).detach());
    this.#countAdded(item);
    return Receipt.stored;
  }

  written(items: Item[], segment: Segment, start: number): void {
    let offset = start;
    for (const item of items) {
      this.contents.backlog.pushWritten(item, segment, offset, this.settings.maxMemorySize);
      offset += ADD_HEADER + item.size;
      this.#countAdded(item);
    }
  }

  snapshot(): Snapshot {
    return this.contents.snapshot();
  }

  peek(): Item | undefined {
    const head = this.#head();
    this.contents.backlog.unload();
    return head;
  }

  /** The first item that has not expired. */
  #head(): Item | undefined {
    if (this.contents.length === 0) return undefined;
    const head = this.contents.peek();
    if (head?.expiresAt === 0 && this.settings.maxAge === Infinity) return head;
    const now = Date.now();
    if (!isExpired(head, this.settings.maxAge, now)) return head;
    this.expire(now);
    const next = this.contents.peek();
    return isExpired(next, this.settings.maxAge, now) ? undefined : next;
  }

  remove(): Item | undefined {
    return this.#beginRead() ? this.contents.remove() : undefined;
  }

  open(): Opened | undefined {
    if (this.contents.length > 0) this.counters.opened++;
    return this.#beginRead() ? this.contents.open() : undefined;
  }

  confirm({ id }: Opened): void {
    if (this.#isClosed) return;
    this.contents.confirm(id);
    this.#changed();
  }

  /** Returns an open item: to the head, as Kestrel does, or to its old place among other returned items. */
  giveBack(opened: Opened, inOrder: boolean): void {
    if (this.#isClosed) return;
    if (inOrder) this.contents.park(opened);
    else this.contents.giveBack(opened.id);
    this.counters.returned++;
    this.#changed();
  }

  flush(): void {
    this.journal?.write();
    this.expire(Date.now());
    this.contents.flush();
    this.counters.flushes++;
    this.#changed();
  }

  /** Takes expired items from the head, and returns their number. */
  expire(now: number, limit = Infinity): number {
    const { maxAge, expireToQueue } = this.settings;
    // Queues may expire into each other, or into themselves.
    if (this.#isExpiring || !isExpired(this.contents.peekTimes(), maxAge, now)) return 0;
    this.#isExpiring = true;
    try {
      const count =
        expireToQueue === undefined
          ? dropExpired(this.contents, maxAge, now, limit)
          : moveExpired(this.contents, maxAge, now, limit, this.#host.queue(expireToQueue));
      this.counters.expired += count;
      if (count > 0) this.#changed();
      return count;
    } finally {
      this.#isExpiring = false;
      this.contents.backlog.unload();
    }
  }

  /** Waiters are served first come, first served, for as long as there is an item. */
  serveWaiters(): void {
    if (this.waiters.size === 0) return;
    for (const waiter of this.waiters) {
      if (!this.#head()) return;
      waiter.wake();
    }
  }

  dismissWaiters(): void {
    for (const waiter of this.waiters) waiter.dismiss();
  }

  commit(): void {
    this.#isChanged = false;
    if (this.#isClosed) return;
    this.#guard(() => {
      this.journal?.write();
      this.#discardOverflow();
      this.serveWaiters();
    });
    this.journal?.write();
    this.journal?.maintain();
  }

  /** Runs every second: expires items, retries what the disk refused, and lets go of what an idle queue holds. */
  sweep(now: number): void {
    this.#guard(() => this.expire(now, this.settings.maxExpireSweep));
    this.commit();
    this.contents.loosenOpen();
    if (!this.#wasBusy) {
      this.journal?.rest();
      this.contents.backlog.rest();
    }
    this.#wasBusy = false;
  }

  close(): void {
    this.journal?.close();
    this.#isClosed = true;
  }

  erase(): void {
    this.journal?.write();
    this.journal?.erase();
    this.#isClosed = true;
    this.contents.backlog.clear();
    this.dismissWaiters();
  }

  #beginRead(): boolean {
    const head = this.#head();
    if (!head) return false;
    this.lastReadAddedAt = head.addedAt;
    this.#changed();
    return true;
  }

  #isFull(): boolean {
    const { maxItems, maxSize, discardOldWhenFull } = this.settings;
    if (discardOldWhenFull) return maxItems === 0 || maxSize === 0;
    const staged = this.journal?.adds;
    return (
      this.contents.length + (staged?.items.length ?? 0) >= maxItems ||
      this.contents.bytes + (staged?.bytes ?? 0) >= maxSize
    );
  }

  /** Makes room after the write, not before it, so that a write that fails costs no old items. */
  #discardOverflow(): void {
    const { contents, settings } = this;
    const newest = this.#lastAddedSize;
    this.#lastAddedSize = -1;
    if (newest < 0 || !settings.discardOldWhenFull) return;
    while (
      contents.length > 1 &&
      (contents.length > settings.maxItems || contents.bytes - newest >= settings.maxSize)
    ) {
      contents.remove();
      this.counters.discarded++;
    }
  }

  #countAdded(item: Item): void {
    this.#lastAddedSize = item.size;
    this.counters.added++;
    this.#host.counters.total_items++;
  }

  #changed(): void {
    this.#wasBusy = true;
    if (this.#isChanged) return;
    this.#isChanged = true;
    this.#host.turn.willCommit(this);
  }

  /** For work that no request waits on, where a disk that cannot be read must not end the process. */
  #guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#host.disk.complain('read', this.name, error);
    }
  }
}
