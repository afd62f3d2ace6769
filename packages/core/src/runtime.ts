import type { Clock } from './clock.ts';
import type { Middleware, Upgrade } from './consumer/handler.ts';
import { ClosedError } from './errors.ts';
import type { Events } from './events.ts';
import type { Codec } from './message/body.ts';
import { liveQueueOf } from './names.ts';
import { AlibiLog } from './poison/alibi-log.ts';
import { type Drafter, drafter } from './producer/draft.ts';
import { Outbox } from './producer/outbox.ts';
import type { SendMiddleware } from './producer/producer.ts';
import { Pauses } from './store/pauses.ts';
import type { Store } from './store/store.ts';

/** A client's settings, checked. */
export interface Settings {
  readonly clock: Clock;
  readonly events: Events;
  readonly codec: Codec | undefined;
  readonly upgrade: Upgrade | undefined;
  readonly middleware: readonly Middleware[];
  readonly sendMiddleware: readonly SendMiddleware[];
}

/** What the parts of one client share. */
export class Runtime implements Settings {
  readonly clock: Clock;
  readonly events: Events;
  readonly codec: Codec | undefined;
  readonly upgrade: Upgrade | undefined;
  readonly middleware: readonly Middleware[];
  readonly sendMiddleware: readonly SendMiddleware[];
  /** Holds the subscriptions, the schedules, and every queue that has no backend of its own. */
  readonly store: Store;
  readonly stores: readonly Store[];
  readonly outbox: Outbox;
  readonly draft: Drafter;
  /** Once set, nothing new starts. Handlers that are finishing may still send. */
  isClosing = false;
  readonly #ownStores: ReadonlyMap<string, Store>;
  readonly #pauses: ReadonlyMap<Store, Pauses>;
  readonly #alibis: ReadonlyMap<Store, AlibiLog>;

  constructor(settings: Settings, store: Store, ownStores: ReadonlyMap<string, Store>) {
    this.clock = settings.clock;
    this.events = settings.events;
    this.codec = settings.codec;
    this.upgrade = settings.upgrade;
    this.middleware = settings.middleware;
    this.sendMiddleware = settings.sendMiddleware;
    this.store = store;
    this.stores = [...new Set([store, ...ownStores.values()])];
    this.#ownStores = ownStores;
    this.#pauses = new Map(this.stores.map((each) => [each, new Pauses(each, this.events.report)]));
    this.#alibis = new Map(this.stores.map((each) => [each, new AlibiLog(this, each)]));
    this.outbox = new Outbox((queue) => this.storeFor(queue), this.clock);
    this.draft = drafter(this.codec);
  }

  /** Dead letters stay on their queue's backend. */
  storeFor(queue: string): Store {
    return this.#ownStores.get(queue) ?? this.#ownStores.get(liveQueueOf(queue)) ?? this.store;
  }

  pausesFor(queue: string): Pauses {
    return this.#pauses.get(this.storeFor(queue)) as Pauses;
  }

  alibisOf(store: Store): AlibiLog {
    return this.#alibis.get(store) as AlibiLog;
  }

  checkOpen(): void {
    if (this.isClosing) throw new ClosedError('The client is closed');
  }
}
