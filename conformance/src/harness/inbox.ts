import type { Context, Message } from '@ackord/core';
import { equal } from './checks.ts';
import { bodies } from './store.ts';
import type { Trial } from './trial.ts';

export type Work = (message: Message, context: Context) => unknown;

/** Every delivery that some handlers got, in the order in which they started. */
export class Inbox {
  readonly messages: Message[] = [];
  /** When each started, in epoch milliseconds. */
  readonly times: number[] = [];
  running = 0;
  mostAtOnce = 0;
  readonly #trial: Trial;

  constructor(trial: Trial) {
    this.#trial = trial;
  }

  get bodies(): unknown[] {
    return bodies(this.messages);
  }

  /** Such as `a#2`, for the second attempt at `a`. */
  get attempts(): string[] {
    return this.messages.map(({ body, attempt }) => `${body}#${attempt}`);
  }

  /** A handler that notes each delivery here, then does `work`. */
  handler(work?: Work) {
    return async (message: Message, context: Context): Promise<void> => {
      this.messages.push(message);
      this.times.push(Date.now());
      this.mostAtOnce = Math.max(this.mostAtOnce, ++this.running);
      try {
        await work?.(message, context);
      } finally {
        this.running--;
      }
    };
  }

  async count(count: number): Promise<void> {
    const seen = () => `${this.messages.length}: ${this.attempts.slice(0, 20)}`;
    await this.#trial.until(`${count} deliveries`, () => this.messages.length >= count, seen);
  }

  /** Waits for that many deliveries, which must be these, in this order. */
  async expect(expected: readonly unknown[], what = 'the deliveries'): Promise<void> {
    await this.count(expected.length);
    equal(this.bodies, expected, what);
  }
}

/** Holds handlers until a case opens it, or ends. */
export class Gate {
  open!: () => void;
  readonly #opened = new Promise<void>((resolve) => {
    this.open = resolve;
  });
  readonly wait = () => this.#opened;

  constructor(trial: Trial) {
    trial.signal.addEventListener('abort', this.open);
  }
}

/** Work that always fails. */
export function throwing(error: unknown = new Error('The handler failed')): () => never {
  return () => {
    throw error;
  };
}

/** Resolves when the signal aborts. */
export function aborted(signal: AbortSignal): Promise<unknown> {
  return signal.aborted ? Promise.resolve() : new Promise((resolve) => signal.addEventListener('abort', resolve));
}
