import fs from 'node:fs';
import { dirname } from 'node:path';
import type { QueueSettings } from '../config.ts';
import { CurrentFile } from './current-file.ts';
import type { Disk } from './disk.ts';
import { PACK_SUFFIX, promotePack, type Segment, syncFolder, syncFolderAsync } from './folder.ts';
import { type Snapshot, writePack } from './pack.ts';
import { Receipt } from './receipt.ts';
import type { Item } from './records.ts';
import { StagedAdds, StagedMarks } from './staging.ts';

/** Nobody waits for the fsync of a read: losing one to a power cut only delivers an item again. */
const READ_SYNC_MS = 1000;
const PACK_RETRY_MS = 1000;
/** A smaller pack is always left to finish. */
const LARGE_PACK = 16 * 1024 * 1024;

/** The queue, as its journal sees it. */
export interface JournalOwner {
  readonly name: string;
  readonly settings: QueueSettings;
  /** The size of a journal that held only what the queue holds now. */
  readonly packedSize: number;
  /** These items have been written, from `offset` on, and join the queue. */
  written(items: Item[], segment: Segment, offset: number): void;
  snapshot(): Snapshot;
}

/**
 * One queue's files. An item joins the queue only once its record is written, so a failed write leaves nothing to
 * undo, and the records of reads, which concern only such items, can always be written ahead of waiting adds.
 */
export class Journal {
  /** Oldest first. The last is the current file. */
  readonly segments: Segment[];
  readonly adds = new StagedAdds();
  readonly marks = new StagedMarks();
  rewrites = 0;
  rotations = 0;
  readonly #owner: JournalOwner;
  readonly #disk: Disk;
  readonly #file: CurrentFile;
  #receipt = new Receipt();
  #archivedSize = 0;
  #packing: AbortController | undefined;
  #packingSize = 0;
  #failedPack: { size: number; retryAt: number } | undefined;
  #isClosed = false;
  /** Set while a pack includes reads that could not be written: what may follow depends on whether it succeeds. */
  #isFrozen = false;
  /** Files that a pack has replaced, until they are deleted. */
  readonly #obsolete: Segment[] = [];

  constructor(owner: JournalOwner, disk: Disk, existing: Segment[] = []) {
    this.#owner = owner;
    this.#disk = disk;
    this.#file = new CurrentFile(owner.name, disk, existing.at(-1));
    this.segments = [...existing.slice(0, -1), this.#file.segment];
    this.#measureArchives();
  }

  get currentSize(): number {
    return this.#file.segment.size;
  }

  get totalSize(): number {
    return this.#archivedSize + this.currentSize;
  }

  /** Copies the item into the next write. */
  add(item: Item): Receipt {
    // No fsync starts here, or the rest of this turn's sets would have to wait for a second one.
    if (!this.adds.fits(item) && this.adds.items.length > 0) this.#writeAdds();
    this.adds.push(item);
    return this.#receipt;
  }

  /** Writes what is staged, with one system call, and starts the fsync that its sets wait for. */
  write(): void {
    if (this.adds.items.length > 0) this.#writeAdds();
    if (this.marks.length > 0) this.#append([this.marks.records]);
    if (this.#file.isAwaited) this.#file.sync();
  }

  /** Writes and, if `STORED` would wait for fsync, blocks for it. Returns false if that fsync fails. */
  writeDurably(): boolean {
    this.write();
    return this.#owner.settings.syncJournal !== 0 || this.#attempt('sync', () => this.#file.syncNow());
  }

  /** Makes an empty queue survive a restart. */
  create(): void {
    this.#file.syncNow();
  }

  /** Rotates or packs, if either is due. */
  maintain(): void {
    // Readers have overtaken the pack, and a new one would have far less to copy.
    if (this.#packingSize > LARGE_PACK && this.#packingSize > 8 * this.#owner.packedSize) this.#packing?.abort();
    if (this.#isPackDue()) this.#startPack();
    else if (this.currentSize > this.#owner.settings.maxMemorySize && !this.#file.isSuspect) this.#rotate();
  }

  /** Gives back the descriptor and the memory of a journal that is not in use. */
  rest(): void {
    this.#file.release();
    this.adds.shrink();
    this.marks.shrink();
  }

  /** Starts the last fsync, and starts no more packs. */
  close(): void {
    this.#packing?.abort();
    this.#isClosed = true;
    this.write();
    this.#file.close();
  }

  erase(): void {
    this.#packing?.abort();
    this.#isClosed = true;
    this.marks.drop(this.marks.length);
    for (const { path } of [...this.#obsolete, ...this.segments.slice(0, -1)]) fs.rmSync(path, { force: true });
    this.#file.erase();
    if (this.#owner.settings.syncJournal === 0 && this.totalSize > 0) syncFolder(this.#disk.folder.path);
  }

  #writeAdds(): void {
    const { items, records } = this.adds.take();
    const receipt = this.#receipt;
    this.#receipt = new Receipt();
    if (!this.#append(this.marks.length > 0 ? [this.marks.records, records] : [records])) {
      receipt.settle('failed');
      return;
    }
    this.#owner.written(items, this.#file.segment, this.currentSize - records.length);
    if (this.#owner.settings.syncJournal !== 0) receipt.settle('stored');
    else this.#file.settleAfterSync(receipt);
  }

  /** The buffers begin with the staged marks. */
  #append(buffers: Buffer[]): boolean {
    if (this.#isFrozen || this.#file.isSuspect) return false;
    if (!this.#attempt('write', () => this.#file.append(buffers))) return false;
    this.marks.length = 0;
    const { syncJournal } = this.#owner.settings;
    if (syncJournal !== 'never') this.#file.syncWithin(syncJournal || READ_SYNC_MS);
    return true;
  }

  #rotate(): boolean {
    return this.#attempt('rotate', () => {
      // Recovery cuts a torn tail from the current file only, so a rotated one must be whole on disk.
      if (this.#owner.settings.syncJournal !== 'never' && !this.#file.isSuspect) this.#file.syncNow();
      this.#archivedSize += this.#file.rotate().size;
      this.segments.push(this.#file.segment);
      this.rotations++;
    });
  }

  /** A pack copies what is still queued, so it waits until that is no more than it frees. */
  #isPackDue(): boolean {
    if (this.#packing || this.#isClosed || this.adds.items.length > 0) return false;
    const { settings, packedSize } = this.#owner;
    const total = this.totalSize;
    const isWorthIt =
      total > 2 * packedSize &&
      (total > settings.maxJournalSize ||
        (total >= settings.defaultJournalSize && total > 16 * packedSize) ||
        this.#disk.isFull);
    if (!isWorthIt && !this.#file.isSuspect) return false;
    const failed = this.#failedPack;
    return !failed || 2 * packedSize < failed.size || performance.now() >= failed.retryAt;
  }

  #postponePack(size: number): void {
    this.#failedPack = { size, retryAt: performance.now() + PACK_RETRY_MS };
  }

  /** Rotates, so that the rotated files replay to exactly the present state, and then replaces them in one rename. */
  #startPack(): void {
    const size = this.#owner.packedSize;
    const repairs = this.#file.isSuspect;
    const mustRotate = this.currentSize > 0 || repairs;
    if (!this.#attempt('pack', () => this.#disk.requireRoom(size)) || (mustRotate && !this.#rotate())) {
      this.#postponePack(size);
      return;
    }
    const replaced = this.segments.slice(0, -1);
    const snapshot = this.#owner.snapshot();
    const unwritten = this.marks.length;
    const packing = new AbortController();
    this.#packing = packing;
    this.#packingSize = size;
    this.#isFrozen = unwritten > 0;
    this.#disk.packs.run(async () => {
      try {
        await this.#pack(snapshot, replaced, unwritten, packing.signal);
        if (repairs) this.#file.isSuspect = false;
      } catch (error) {
        if (!packing.signal.aborted) this.#disk.complain('pack', this.#owner.name, error);
        this.#postponePack(size);
      }
      this.#isFrozen = false;
      this.#packing = undefined;
    });
  }

  async #pack(snapshot: Snapshot, replaced: Segment[], unwritten: number, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const pack = { path: this.#disk.folder.temporaryPath(this.#owner.name), size: 0 };
    const path = replaced.at(-1)?.path.replace(/(\.pack)?$/, PACK_SUFFIX) ?? '';
    let offset: number;
    try {
      offset = await writePack(pack, snapshot, replaced, signal);
      signal.throwIfAborted();
      fs.renameSync(pack.path, path);
    } catch (error) {
      await fs.promises.rm(pack.path, { force: true });
      throw error;
    }
    pack.path = path;
    this.segments.splice(0, replaced.length, pack);
    for (const segment of replaced) if (segment.path !== path) this.#obsolete.push(segment);
    snapshot.moved(replaced, pack, offset);
    this.marks.drop(unwritten);
    this.#measureArchives();
    this.rewrites++;

    await syncFolderAsync(dirname(path));
    for (const obsolete of this.#obsolete) await fs.promises.rm(obsolete.path, { force: true });
    this.#obsolete.length = 0;
    await syncFolderAsync(dirname(path));
    signal.throwIfAborted();
    promotePack(pack);
  }

  #measureArchives(): void {
    this.#archivedSize = this.segments.reduce((sum, { size }) => sum + size, 0) - this.currentSize;
  }

  #attempt(action: string, work: () => void): boolean {
    try {
      work();
      return true;
    } catch (error) {
      this.#disk.complain(action, this.#owner.name, error);
      return false;
    }
  }
}
