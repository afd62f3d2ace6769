import fs from 'node:fs';
import type { Disk } from './disk.ts';
import { type Segment, syncFolder, syncFolderAsync } from './folder.ts';
import type { Receipt } from './receipt.ts';

const { O_WRONLY, O_CREAT, O_EXCL, O_NOFOLLOW } = fs.constants;

/** The file that a journal appends to. It is created on first use, and open only while it is busy. */
export class CurrentFile {
  segment: Segment;
  /** After a failed fsync or cut, nobody knows what the file holds. Only packing, which replaces it, clears this. */
  isSuspect = false;
  readonly #name: string;
  readonly #disk: Disk;
  #exists: boolean;
  #fd: number | undefined;
  #syncingFd: number | undefined;
  #dataUnsynced = false;
  /** A new file, until its entry in the folder is on disk. */
  #unlisted: Segment | undefined;
  #awaitingSync: Receipt[] = [];
  #syncWanted = false;
  #syncUnderWay = false;
  #syncTimer: NodeJS.Timeout | undefined;

  constructor(name: string, disk: Disk, existing: Segment | undefined) {
    this.#name = name;
    this.#disk = disk;
    this.#exists = existing !== undefined;
    this.segment = existing ?? { path: disk.folder.currentPath(name), size: 0 };
  }

  /** Writes all of the buffers or, throwing, none. */
  append(buffers: Buffer[]): void {
    const fd = this.#open();
    const { size } = this.segment;
    try {
      let written = fs.writevSync(fd, buffers, size);
      let start = 0;
      // A short write hides its cause until the rest is tried.
      for (const buffer of buffers) {
        while (written < start + buffer.length) {
          written += fs.writeSync(fd, buffer, written - start, start + buffer.length - written, size + written);
        }
        start += buffer.length;
      }
      this.segment.size += written;
      this.#dataUnsynced = true;
    } catch (error) {
      this.#distrustOnFailure(() => fs.ftruncateSync(fd, size));
      throw error;
    }
  }

  /** Whether a receipt waits for an fsync that has not started. */
  get isAwaited(): boolean {
    return this.#awaitingSync.length > 0;
  }

  /** The receipt settles after the next fsync, which `sync` starts. */
  settleAfterSync(receipt: Receipt): void {
    this.#awaitingSync.push(receipt);
  }

  /** All that ask during one fsync share the next. */
  sync(): void {
    if (!this.#dataUnsynced) return;
    this.#syncWanted = true;
    if (this.#syncUnderWay) return;
    this.#syncUnderWay = true;
    this.#disk.syncs.run(() => this.#runSync());
  }

  syncWithin(ms: number): void {
    this.#syncTimer ??= setTimeout(() => {
      this.#syncTimer = undefined;
      this.sync();
    }, ms).unref();
  }

  /** Blocks until the file exists and is on disk. */
  syncNow(): void {
    const fd = this.#open();
    if (this.#unlisted) syncFolder(this.#disk.folder.path);
    this.#unlisted = undefined;
    this.#distrustOnFailure(() => fs.fdatasyncSync(fd));
  }

  /** Gives the file a rotated name, and returns it. The next write goes to a new one. */
  rotate(): Segment {
    const rotated = this.segment;
    const path = this.#disk.folder.archivePath(this.#name);
    this.#open();
    fs.renameSync(rotated.path, path);
    this.release();
    this.segment = { path: rotated.path, size: 0 };
    this.#exists = false;
    rotated.path = path;
    return rotated;
  }

  /** Closes the descriptor, which an fsync in flight does for itself. */
  release(): void {
    const fd = this.#fd;
    this.#fd = undefined;
    this.#disk.released(this);
    if (fd !== undefined && fd !== this.#syncingFd) fs.close(fd, () => {});
  }

  /** Starts the last fsync. */
  close(): void {
    clearTimeout(this.#syncTimer);
    this.sync();
  }

  erase(): void {
    clearTimeout(this.#syncTimer);
    this.release();
    if (this.#exists) fs.rmSync(this.segment.path, { force: true });
    this.#exists = false;
  }

  #open(): number {
    if (this.#fd !== undefined) return this.#fd;
    // O_EXCL: where the file system ignores case, the file may be another queue's.
    this.#fd = fs.openSync(this.segment.path, O_WRONLY | O_NOFOLLOW | (this.#exists ? 0 : O_CREAT | O_EXCL));
    if (!this.#exists) this.#unlisted = this.segment;
    this.#exists = true;
    this.#disk.opened(this);
    return this.#fd;
  }

  async #runSync(): Promise<void> {
    const receipts = this.#awaitingSync;
    this.#awaitingSync = [];
    this.#syncWanted = false;
    this.#dataUnsynced = false;
    try {
      if (this.#exists) await this.#syncData();
    } catch (error) {
      this.isSuspect = true;
      this.#disk.complain('sync', this.#name, error);
    }
    for (const receipt of receipts) receipt.settle(this.isSuspect ? 'unknown' : 'stored');
    if (this.#syncWanted) this.#disk.syncs.run(() => this.#runSync());
    else this.#syncUnderWay = false;
  }

  async #syncData(): Promise<void> {
    const fd = this.#open();
    const unlisted = this.#unlisted;
    this.#syncingFd = fd;
    try {
      await new Promise<void>((resolve, reject) => fs.fdatasync(fd, (error) => (error ? reject(error) : resolve())));
    } finally {
      this.#syncingFd = undefined;
      if (this.#fd !== fd) fs.closeSync(fd);
    }
    if (!unlisted) return;
    await syncFolderAsync(this.#disk.folder.path);
    if (this.#unlisted === unlisted) this.#unlisted = undefined;
  }

  #distrustOnFailure(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.isSuspect = true;
      throw error;
    }
  }
}
