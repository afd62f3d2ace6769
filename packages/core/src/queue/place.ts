import type { StoreStats } from '../adapter/contract.ts';
import type { Message } from '../message/message.ts';
import { bodyOrBytes, type Parcel, toMessage } from '../message/parcel.ts';
import type { Runtime } from '../runtime.ts';
import type { Store } from '../store/store.ts';

/** A queue of a client, with the few calls that its management is made of. */
export class Place {
  readonly runtime: Runtime;
  readonly name: string;
  readonly store: Store;

  constructor(runtime: Runtime, name: string, store = runtime.storeFor(name)) {
    this.runtime = runtime;
    this.name = name;
    this.store = store;
  }

  count(): Promise<StoreStats> {
    return this.store.persist('stats', (signal) => this.store.adapter.stats(this.name, signal));
  }

  purge(): Promise<number> {
    return this.store.change('purge', (signal) => this.store.adapter.purge(this.name, signal));
  }

  /** A stored message as it is shown. It is neither upgraded nor validated, and an unreadable body is its bytes. */
  show(parcel: Parcel): Message {
    const message = toMessage(parcel, this.name, bodyOrBytes(parcel, this.runtime.codec));
    return message.failure ? { ...message, attempt: message.failure.attempts } : message;
  }
}
