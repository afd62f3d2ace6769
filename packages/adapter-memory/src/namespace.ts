import { Queue } from './queue.ts';
import { SendLog } from './send-log.ts';

/** All that the clients of one namespace share. It plays the part of the server. */
export class Namespace {
  readonly sends = new SendLog();
  readonly tables = new Map<string, Map<string, string>>();
  /** Only those that have entries. */
  readonly #queues = new Map<string, Queue>();
  readonly #watchers = new Map<string, Set<() => void>>();

  queueNames(): string[] {
    return [...this.#queues.keys()];
  }

  /** Runs `use` on a queue, then wakes its watchers if that left them something new. */
  withQueue<Result>(name: string, use: (queue: Queue) => Result): Result {
    const queue = this.#queues.get(name) ?? new Queue();
    const { news } = queue.backlog;
    const result = use(queue);
    if (queue.size === 0) this.#queues.delete(name);
    else this.#queues.set(name, queue);
    if (queue.backlog.news !== news) for (const wake of this.#watchers.get(name) ?? []) wake();
    return result;
  }

  watch(name: string, wake: () => void): () => void {
    const watchers = this.#watchers.get(name) ?? new Set();
    this.#watchers.set(name, watchers.add(wake));
    return () => {
      if (watchers.delete(wake) && watchers.size === 0) this.#watchers.delete(name);
    };
  }
}
