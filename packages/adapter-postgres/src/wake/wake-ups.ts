import { createHash, randomUUID } from 'node:crypto';
import { systemClock, within } from '@ackord/core';
import type { Database } from '../database.ts';
import { Announcer } from './announcer.ts';
import { listen } from './listener.ts';
import { pollForNews } from './poller.ts';

/** What `ring()` puts in place of an adapter's name. */
const FROM_A_COMMIT = 'commit';
/** When to look again after a commit's notification, since commits that overlapped it sent none. */
const ECHOES_MS = [15, 100, 300];
const FLUSH_MS = 500;

/** Tells the watchers of a queue, in this process and in others, that a claim may have a new answer. */
export class WakeUps {
  /** The namespace's channel. `ring()` derives the same name. */
  readonly #channel: string;
  readonly #database: Database;
  readonly #name = randomUUID();
  readonly #announcer: Announcer;
  readonly #watchers = new Map<string, Set<{ wake: () => void }>>();
  readonly #echoes = new Map<string, () => void>();
  readonly #closing = new AbortController();
  #hearing: Promise<void> | undefined;

  constructor(database: Database) {
    const hash = createHash('sha256').update(`${database.settings.schema}/${database.namespace}`).digest('hex');
    this.#channel = `ackord_${hash.slice(0, 32)}`;
    this.#database = database;
    this.#announcer = new Announcer(database, this.#channel);
  }

  watch(queue: string, wake: () => void): () => void {
    const name = this.#database.nameOf(queue);
    const watcher = { wake };
    const watchers = this.#watchers.get(name) ?? new Set();
    this.#watchers.set(name, watchers.add(watcher));
    if (this.#hearing) queueMicrotask(() => this.#wake(name));
    else this.#hearing = this.#hear();
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.#watchers.delete(name);
    };
  }

  /** For a change that has committed. If that commit has notified the other processes, only this one is left. */
  announce(queue: string, hasNotified = false): void {
    const name = this.#database.nameOf(queue);
    this.#wake(name);
    if (!hasNotified) this.#announcer.add(`${this.#name} ${name}`);
  }

  /** The notification for a send to carry in its own commit, if none has gone just now. */
  rideAlong(queue: string): [channel: string, payload: string] | [] {
    return this.#announcer.takeTurn() ? [this.#channel, `${this.#name} ${this.#database.nameOf(queue)}`] : [];
  }

  async close(): Promise<void> {
    this.#watchers.clear();
    for (const cancel of this.#echoes.values()) cancel();
    this.#closing.abort();
    await within(systemClock, FLUSH_MS, Promise.all([this.#hearing, this.#announcer.close()]));
  }

  #hear(): Promise<void> {
    const { signal } = this.#closing;
    const watched = () => [...this.#watchers.keys()];
    if (this.#database.pooled) return pollForNews(this.#database, watched, (name) => this.#wake(name), signal);
    return listen(this.#database, this.#channel, signal, {
      onStart: () => {
        for (const name of watched()) this.#wake(name);
      },
      onPayload: (payload) => {
        const [from, name = ''] = payload.split(' ');
        if (from !== this.#name) this.#wake(name);
        if (from === FROM_A_COMMIT && this.#watchers.has(name)) this.#echo(name, 0);
      },
    });
  }

  #echo(name: string, step: number): void {
    this.#echoes.get(name)?.();
    const ms = ECHOES_MS[step];
    if (ms === undefined) return void this.#echoes.delete(name);
    const cancel = systemClock.after(ms, () => {
      this.#echo(name, step + 1);
      this.#wake(name);
    });
    this.#echoes.set(name, cancel);
  }

  #wake(name: string): void {
    for (const { wake } of this.#watchers.get(name) ?? []) {
      try {
        wake();
      } catch (error) {
        this.#database.onError(error);
      }
    }
  }
}
