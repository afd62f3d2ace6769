import { type AdapterContext, ClosedError } from '@ackord/core';
import type { Namespace } from './namespace.ts';
import type { Queue } from './queue.ts';

/** One adapter's use of a namespace. It plays the part of the connection. */
export class Session {
  readonly namespace: Namespace;
  readonly #context: AdapterContext;
  readonly #watches = new Set<() => void>();
  #closed = false;

  constructor(namespace: Namespace, context: AdapterContext) {
    this.namespace = namespace;
    this.#context = context;
  }

  /** Refuses a call that must not start, and otherwise returns the time. */
  begin(signal: AbortSignal | undefined): number {
    if (this.#closed) throw new ClosedError('The memory adapter is closed');
    signal?.throwIfAborted();
    return this.#context.clock.now();
  }

  async withQueue<Result>(
    name: string,
    signal: AbortSignal | undefined,
    use: (queue: Queue, now: number) => Result,
  ): Promise<Result> {
    const now = this.begin(signal);
    return this.namespace.withQueue(name, (queue) => use(queue, now));
  }

  /** `wake` runs after the call that caused it, and once for several, so a watcher can never disturb that call. */
  watch(name: string, wake: () => void): () => void {
    if (this.#closed) return () => {};
    let pending = false;
    const deliver = () => {
      pending = false;
      if (this.#watches.has(stop)) wake();
    };
    const wakeSoon = () => {
      if (pending) return;
      pending = true;
      Promise.resolve().then(deliver).catch(this.#context.onError);
    };
    const unwatch = this.namespace.watch(name, wakeSoon);
    const stop = () => {
      this.#watches.delete(stop);
      unwatch();
    };
    this.#watches.add(stop);
    wakeSoon();
    return stop;
  }

  close(): void {
    this.#closed = true;
    for (const stop of this.#watches) stop();
  }
}
