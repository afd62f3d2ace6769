import { isPromiseLike } from './async.ts';
import { hidePasswords } from './errors.ts';

/** Where failures that nobody listens for are written. `console` fits. */
export interface Logger {
  warn(text: string): void;
  error(text: string): void;
}

const WINDOW = 10_000;
const LINES_PER_WINDOW = 50;
const LONGEST_LINE = 2000;

/** Writes to a logger without flooding it: repeats and excess lines are counted instead. */
export class Log {
  readonly #logger: Logger;
  readonly #written = new Set<string>();
  #omitted = 0;
  #window: NodeJS.Timeout | undefined;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  write(level: keyof Logger, describe: () => string): void {
    this.#window ??= setTimeout(() => this.flush(), WINDOW).unref();
    const text = this.#written.size < LINES_PER_WINDOW ? describe() : undefined;
    if (text === undefined || this.#written.has(text)) {
      this.#omitted++;
      return;
    }
    this.#written.add(text);
    this.#emit(level, text);
  }

  /** Says how much was left out, and starts a new window. */
  flush(): void {
    if (this.#omitted > 0)
      this.#emit('warn', `${this.#omitted} more failures were not logged; client.on() sees them all`);
    clearTimeout(this.#window);
    this.#window = undefined;
    this.#written.clear();
    this.#omitted = 0;
  }

  #emit(level: keyof Logger, text: string): void {
    // An error's text may come from a message, and must not forge a line or steer the terminal.
    const line = hidePasswords(text.slice(0, LONGEST_LINE)).replace(/\p{Cc}+/gu, ' ');
    const fallBack = (error: unknown) => console.error(`ackord: ${line}`, error);
    try {
      const result: unknown = this.#logger[level](`ackord: ${line}`);
      if (isPromiseLike(result)) result.then(undefined, fallBack);
    } catch (error) {
      fallBack(error);
    }
  }
}
