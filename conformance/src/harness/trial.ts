import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { type Adapter, type AdapterContext, type AdapterFactory, type Capability, systemClock } from '@ackord/core';
import {
  type AppConnection,
  type Guarantees,
  guaranteesOf,
  type Harness,
  harnessOf,
  type Subject,
} from '../subject.ts';
import { check, Late, show } from './checks.ts';
import { Footprint } from './footprint.ts';
import { StallMeter } from './stalls.ts';
import { Store } from './store.ts';

/** The queue that a case uses unless it needs several. */
export const QUEUE = 'conformance';

/** One run of one case: its namespace, the connections that it opens, and its ways of waiting. */
export class Trial {
  readonly namespace = `conf${randomBytes(6).toString('hex')}`;
  readonly subject: Subject;
  readonly guarantees: Guarantees;
  readonly harness: Harness;
  /** The subject's factory. What its adapters store is deleted when the case ends. */
  readonly factory: AdapterFactory;
  readonly stalls = new StallMeter();
  readonly #ended = new AbortController();
  readonly #footprints = new Map<string, Footprint>();
  readonly #endings: (() => unknown)[] = [];

  constructor(subject: Subject) {
    this.subject = subject;
    this.guarantees = guaranteesOf(subject);
    this.harness = harnessOf(subject);
    this.factory = Footprint.track(subject.adapter, (namespace) => {
      const footprint = this.#footprints.get(namespace) ?? new Footprint();
      this.#footprints.set(namespace, footprint);
      return footprint;
    });
    setMaxListeners(0, this.signal);
  }

  /** Aborts when the case has ended. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  has(capability: Capability): boolean {
    return this.subject.capabilities.includes(capability);
  }

  /** Runs when the case ends, last added first. */
  onEnd(action: () => unknown): void {
    this.#endings.push(action);
  }

  /** Opens a bare adapter: a connection of its own to this case's namespace. */
  async open(context?: Partial<AdapterContext>): Promise<Store> {
    const store = new Store(this, await this.#openAdapter(context), QUEUE);
    this.onEnd(() => store.discard());
    return store;
  }

  /** Opens a database connection as the application would. */
  async openConnection(): Promise<AppConnection> {
    const { openConnection } = this.harness;
    check(openConnection, 'harness.openConnection, which the transactions capability needs', openConnection);
    const connection = await openConnection();
    this.onEnd(() => connection.end());
    return connection;
  }

  /** Lets time pass, where that is the point: a lease running out, or a handler being slow. */
  sleep(ms: number): Promise<void> {
    return setTimeout(ms, undefined, { signal: this.signal });
  }

  /** Waits until `probe` gives something truthy, and returns that. `seen` describes the state if it never does. */
  async until<T>(what: string, probe: () => T | Promise<T>, seen?: () => unknown): Promise<NonNullable<T>> {
    const elapsed = this.stopwatch();
    for (;;) {
      const answer = probe();
      const value = await answer;
      if (value) return value;
      if (elapsed() > this.harness.patience) {
        throw new Error(
          `waited ${this.harness.patience} ms for ${what}${seen ? `, but saw ${show(await seen())}` : ''}`,
        );
      }
      await this.sleep(answer instanceof Promise ? 20 : 5);
    }
  }

  /** Returns a function that gives the milliseconds since now, less those in which this process could not run. */
  stopwatch(): () => number {
    const running = () => performance.now() - this.stalls.total();
    const start = running();
    return () => running() - start;
  }

  /** Holds the adapter to an upper bound on a time from {@link stopwatch}. */
  inTime(elapsed: number, bound: number, what: string): void {
    if (elapsed > bound) throw new Late(`expected ${what} within ${bound} ms, but it took ${Math.round(elapsed)} ms`);
  }

  /** Closes what the case opened and deletes what it stored. Returns what went wrong in that. */
  async end(): Promise<unknown[]> {
    this.#ended.abort();
    const errors: unknown[] = [];
    const attempt = (action: () => unknown) => Promise.resolve().then(action).catch(errors.push.bind(errors));
    for (const action of this.#endings.reverse()) await attempt(action);
    for (const [namespace, footprint] of this.#footprints) {
      await attempt(async () => {
        const adapter = await this.#openAdapter({ namespace });
        await footprint.erase(adapter).finally(() => adapter.close());
        await this.harness.cleanUp?.(namespace);
      });
    }
    this.stalls.stop();
    return errors;
  }

  async #openAdapter(context?: Partial<AdapterContext>): Promise<Adapter> {
    return this.factory({
      namespace: this.namespace,
      migrate: true,
      clock: systemClock,
      signal: new AbortController().signal,
      onError: () => {},
      ...context,
    });
  }
}
