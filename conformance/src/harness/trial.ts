import { type Adapter, type AdapterContext, type AdapterFactory, systemClock } from '@ackord/core';
import type { AppConnection, Subject } from '../subject.ts';
import { check } from './checks.ts';
import { Footprint } from './footprint.ts';
import { Scope } from './scope.ts';
import { Store } from './store.ts';

/** The queue that a case uses unless it needs several. */
export const QUEUE = 'conformance';

/** One run of one case, with the connections that it opens. */
export class Trial extends Scope<Subject> {
  /** The subject's factory. What its adapters store is deleted when the case ends. */
  readonly factory: AdapterFactory;
  readonly #footprints = new Map<string, Footprint>();

  constructor(subject: Subject) {
    super(subject);
    this.factory = Footprint.track(subject.adapter, (namespace) => {
      const footprint = this.#footprints.get(namespace) ?? new Footprint();
      this.#footprints.set(namespace, footprint);
      return footprint;
    });
    this.onEnd(() => this.#erase());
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

  async #erase(): Promise<void> {
    for (const [namespace, footprint] of this.#footprints) {
      const adapter = await this.#openAdapter({ namespace });
      await footprint.erase(adapter).finally(() => adapter.close());
      await this.harness.cleanUp?.(namespace);
    }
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
