import fs from 'node:fs';
import { codeOf, type Log, messageOf } from '../errors.ts';
import type { Folder } from './folder.ts';

const MAX_OPEN_FILES = 128;
const COMPLAINT_INTERVAL_MS = 10_000;
const FULL_FOR_MS = 5000;

/** Runs a few background jobs at a time, in order of arrival. A job handles its own errors. */
class Lane {
  readonly #waiting = new Set<() => Promise<void>>();
  readonly #running = new Set<Promise<void>>();
  readonly #width: number;

  constructor(width: number) {
    this.#width = width;
  }

  run(job: () => Promise<void>): void {
    if (this.#running.size >= this.#width) {
      this.#waiting.add(job);
      return;
    }
    const running = job().then(() => {
      this.#running.delete(running);
      const [next] = this.#waiting;
      if (next && this.#waiting.delete(next)) this.run(next);
    });
    this.#running.add(running);
  }

  async idle(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running);
  }
}

/** What all journals share: the folder, a budget of open files, and the threads that sync and pack. */
export class Disk {
  readonly folder: Folder;
  readonly log: Log;
  readonly syncs = new Lane(16);
  readonly packs = new Lane(2);
  /** In order of opening. */
  readonly #openFiles = new Set<{ release(): void }>();
  readonly #complaints = new Map<string, number>();
  #fullUntil = 0;

  constructor(folder: Folder, log: Log) {
    this.folder = folder;
    this.log = log;
  }

  /** Whether a write lately failed for want of space, so that any space is worth winning back. */
  get isFull(): boolean {
    return this.#fullUntil > 0 && performance.now() < this.#fullUntil;
  }

  /** Throws unless this much is free: a pack that ran out of room would take the last of it from every queue. */
  requireRoom(bytes: number): void {
    const { bavail, bsize, blocks } = fs.statfsSync(this.folder.path);
    if (blocks > 0 && bavail * bsize < bytes) throw new Error(`it needs ${bytes} bytes of free disk space`);
  }

  opened(file: { release(): void }): void {
    this.#openFiles.add(file);
    if (this.#openFiles.size <= MAX_OPEN_FILES) return;
    const [oldest] = this.#openFiles;
    oldest?.release();
  }

  released(file: { release(): void }): void {
    this.#openFiles.delete(file);
  }

  /** Logs a failure, but not again and again. */
  complain(action: string, queue: string, error: unknown): void {
    const code = codeOf(error);
    const now = performance.now();
    if (code === 'ENOSPC' || code === 'EDQUOT' || code === 'EFBIG') this.#fullUntil = now + FULL_FOR_MS;
    const kind = `${action} ${code}`;
    if (now < (this.#complaints.get(kind) ?? 0)) return;
    this.#complaints.set(kind, now + COMPLAINT_INTERVAL_MS);
    this.log(`Cannot ${action} queue ${queue}: ${messageOf(error)}`);
  }
}
