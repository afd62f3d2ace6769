import { type AdapterContext, describeError, RefusedError, StoreError, sleep } from '@ackord/core';
import type { Redis } from 'ioredis';
import { Connection } from './connection.ts';
import type { Store } from './store.ts';

const PING_INTERVAL = 3000;
const LONGEST_PAUSE = 2000;
/** Permissions seldom change, and polling works meanwhile. */
const PAUSE_WHEN_REFUSED = 60_000;

/** A connection of its own to the server, or to any node of a cluster, where every node hears every PUBLISH. */
export async function openListener({ target, main }: Store): Promise<Connection> {
  if (!target.isCluster) return new Connection(target);
  const nodes = await main.primaries();
  const node = nodes[Math.floor(Math.random() * nodes.length)] as Redis;
  return new Connection({ ...target, isCluster: false, createClient: () => node.duplicate() });
}

/** Hears the wake-ups of every watched queue on one connection, which is open from the first watch on. */
export class Wakeups {
  readonly #store: Store;
  readonly #context: AdapterContext;
  readonly #watchers = new Map<string, Set<() => void>>();
  readonly #closing = new AbortController();
  #started = false;
  #connection: Connection | undefined;
  /** Sends a command on the connection, while there is one. If it fails, the connection is replaced. */
  #tell: ((command: string, channels: string[]) => void) | undefined;

  constructor(store: Store, context: AdapterContext) {
    this.#store = store;
    this.#context = context;
  }

  watch(queue: string, wake: () => void): () => void {
    const channel = this.#store.keys.channel(queue);
    const watchers = this.#watchers.get(channel) ?? new Set();
    const watcher = () => wake();
    this.#watchers.set(channel, watchers.add(watcher));
    this.#tell?.('subscribe', [channel]);
    if (!this.#started) void this.#keepListening();
    return () => {
      if (!watchers.delete(watcher) || watchers.size > 0) return;
      this.#watchers.delete(channel);
      this.#tell?.('unsubscribe', [channel]);
    };
  }

  /**
   * Wakes this adapter's own watchers of a queue while a send to it is still on its way. Their claims follow it on the
   * same connection, and so need not wait a round trip for the server's word.
   */
  anticipate(queue: string): void {
    const { keys, main, claims } = this.#store;
    if (this.#watchers.size > 0 && claims === main) this.#wake(keys.channel(queue));
  }

  close(): void {
    this.#closing.abort();
    this.#connection?.close();
  }

  async #keepListening(): Promise<void> {
    this.#started = true;
    const { signal } = this.#closing;
    let failures = 0;
    while (!signal.aborted) {
      const cause = await this.#listen(() => {
        failures = 0;
      }).catch((error: unknown) => error);
      this.#tell = undefined;
      this.#connection?.close();
      if (signal.aborted) return;
      if (failures++ === 0) {
        const problem = `Wake-ups from Redis have stopped, so consumers only poll until they resume`;
        this.#context.onError(new StoreError(`${problem}: ${describeError(cause)}`, { cause }));
      }
      const pause = cause instanceof RefusedError ? PAUSE_WHEN_REFUSED : Math.min(25 * 2 ** failures, LONGEST_PAUSE);
      await sleep(this.#context.clock, pause, signal);
    }
  }

  /** Rejects when listening ends. */
  async #listen(onListening: () => void): Promise<never> {
    const connection = await openListener(this.#store);
    this.#connection = connection;
    this.#closing.signal.throwIfAborted();
    const client = (await connection.connect()) as Redis;
    client.on('message', (channel: string) => this.#wake(channel));
    let pings: NodeJS.Timeout | undefined;
    return new Promise<never>((_, fail) => {
      const tell = (command: string, channels: string[]) => {
        connection.command(command, channels, undefined, '', client).then(() => {
          if (command !== 'subscribe') return;
          onListening();
          for (const channel of channels) this.#wake(channel);
        }, fail);
      };
      this.#tell = tell;
      client.once('end', () => fail(new Error('The connection was closed')));
      // A half-open connection shows only when something is asked of it.
      pings = setInterval(tell, PING_INTERVAL, 'ping', []).unref();
      if (this.#watchers.size > 0) tell('subscribe', [...this.#watchers.keys()]);
    }).finally(() => clearInterval(pings));
  }

  #wake(channel: string): void {
    for (const wake of this.#watchers.get(channel) ?? []) wake();
  }
}
