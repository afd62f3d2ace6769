import { closeSync, openSync, readSync, writeSync } from 'node:fs';
import { type Fault, type Run, sharedNow } from './history.ts';

/** A note is four numbers: its kind, the time, and two that depend on the kind. */
const WIDTH = 4;
const NOTE_BYTES = WIDTH * Float64Array.BYTES_PER_ELEMENT;
const MARKS = ['endedAt', 'lostAt', 'confirmedAt'] as const;
const STARTED = -1;
const STARVED = -2;

/** A worker's record of its runs. It is a file, so that what is written survives SIGKILL. */
export class JournalWriter {
  /** Resolves once all notes so far are written. */
  written: Promise<void> = Promise.resolve();
  readonly #file: number;
  readonly #notes: number[] = [];
  #runs = 0;

  constructor(path: string) {
    this.#file = openSync(path, 'a');
  }

  /** Returns the run's number. */
  start(n: number, attempt: number): number {
    this.#note(STARTED, n, attempt);
    return this.#runs++;
  }

  mark(run: number, mark: (typeof MARKS)[number]): void {
    this.#note(MARKS.indexOf(mark), run, 0);
  }

  starved(since: number): void {
    this.#note(STARVED, since, 0);
  }

  #note(kind: number, first: number, second: number): void {
    if (this.#notes.push(kind, sharedNow(), first, second) > WIDTH) return;
    this.written = Promise.resolve().then(() => void writeSync(this.#file, new Float64Array(this.#notes.splice(0))));
  }
}

/** Follows a journal as it grows. */
export class JournalReader {
  readonly #file: number;
  readonly #worker: string;
  readonly #runs: Run[] = [];
  readonly #starvations: Fault[] = [];
  readonly #chunk = new Float64Array(WIDTH * 4096);
  #position = 0;
  #isClosed = false;

  constructor(path: string, worker: string) {
    this.#file = openSync(path, 'w+');
    this.#worker = worker;
  }

  get runs(): readonly Run[] {
    this.#catchUp();
    return this.#runs;
  }

  get starvations(): readonly Fault[] {
    this.#catchUp();
    return this.#starvations;
  }

  /** The worker is gone, and with it whatever it was running. */
  close(diedAt: number): void {
    for (const run of this.runs) if (run.endedAt === undefined) run.lostAt ??= diedAt;
    this.#isClosed = true;
    closeSync(this.#file);
  }

  #catchUp(): void {
    const chunk = this.#chunk;
    while (!this.#isClosed) {
      const count = Math.floor(readSync(this.#file, chunk, 0, chunk.byteLength, this.#position) / NOTE_BYTES);
      if (count === 0) return;
      this.#position += count * NOTE_BYTES;
      const at = (index: number) => chunk[index] as number;
      for (let from = 0; from < count * WIDTH; from += WIDTH) {
        this.#apply(at(from), at(from + 1), at(from + 2), at(from + 3));
      }
    }
  }

  #apply(kind: number, time: number, first: number, second: number): void {
    const worker = this.#worker;
    if (kind === STARTED) this.#runs.push({ n: first, attempt: second, worker, startedAt: time });
    else if (kind === STARVED) this.#starvations.push({ kind: 'starved', target: worker, from: first, to: time });
    else (this.#runs[first] as Run)[MARKS[kind] as (typeof MARKS)[number]] = time;
  }
}

/** Calls back whenever this process could not run for `threshold` ms. Returns the function that stops watching. */
export function watchForStarvation(threshold: number, onStarved: (since: number) => void): () => void {
  let last = sharedNow();
  const timer = setInterval(() => {
    const now = sharedNow();
    if (now - last > threshold) onStarved(last);
    last = now;
  }, 25).unref();
  return () => clearInterval(timer);
}
