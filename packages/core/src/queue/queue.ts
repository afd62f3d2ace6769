import type { Capability } from '../adapter/capabilities.ts';
import { parseWhen, type When } from '../duration.ts';
import { UsageError } from '../errors.ts';
import type { Message } from '../message/message.ts';
import { openRecord } from '../message/parcel.ts';
import { checkKey, checkQueueName, deadQueueOf, storeKeyOf } from '../names.ts';
import { checkInteger, checkOptions, show } from '../options.ts';
import type { Runtime } from '../runtime.ts';
import { peek } from './browse.ts';
import { type DeadLetters, QueueDeadLetters } from './dead-letters.ts';
import { type MoveOptions, type MoveResult, moveQueue } from './move.ts';
import { Place } from './place.ts';
import { type ListedMessage, type ListOptions, listPage, type MessagePage } from './search.ts';

/** A queue's messages by state. */
export interface QueueStats {
  /** Due, and waiting for a consumer. */
  readonly ready: number;
  /** Waiting for their time, retries included. */
  readonly delayed: number;
  /** Held by a consumer. */
  readonly active: number;
  readonly dead: number;
  /** How long the next ready message has been due, if the backend can tell. */
  readonly oldestReadyMs?: number;
}

/** Options of `client.queue`. */
export interface QueueOptions {
  /** Where its consumers send dead letters, if not to `<queue>:dead`. */
  readonly errorQueue?: string | undefined;
}

/** Looks into a queue and manages it. A queue needs no creating: it exists once a message is sent to it. */
export class Queue {
  readonly name: string;
  readonly dead: DeadLetters;
  readonly #place: Place;
  readonly #graveyard: Place;

  /** Use `client.queue(name)`. */
  constructor(runtime: Runtime, name: string, options: QueueOptions) {
    checkOptions(options, ['errorQueue'], 'queue');
    const { errorQueue } = options;
    this.name = checkQueueName(name);
    if (errorQueue === name) throw new UsageError(`"${name}" cannot be its own errorQueue`);
    this.#place = new Place(runtime, name);
    this.#graveyard = new Place(runtime, errorQueue === undefined ? deadQueueOf(name) : checkQueueName(errorQueue));
    this.dead = new QueueDeadLetters(this.#place, this.#graveyard, errorQueue !== undefined);
  }

  /** What this queue's backend can do. */
  get capabilities(): Readonly<Record<Capability, boolean>> {
    return this.#place.store.capabilities;
  }

  /** With an `errorQueue`, `dead` counts all that is in it. */
  async stats(): Promise<QueueStats> {
    const [{ ready, delayed, active, oldestReadyMs }, dead] = await Promise.all([
      this.#place.count(),
      this.#graveyard.count(),
    ]);
    const counts = { ready, delayed, active, dead: dead.ready + dead.delayed + dead.active };
    return oldestReadyMs === undefined ? counts : { ...counts, oldestReadyMs };
  }

  /** Deletes the ready and delayed messages, and resolves to their number. Held ones and dead letters stay. */
  purge(): Promise<number> {
    return this.#place.purge();
  }

  /** The first ready messages: 10 by default, up to 1,000. They stay as they are. */
  async peek(options: { readonly limit?: number | undefined } = {}): Promise<Message[]> {
    checkOptions(options, ['limit'], 'peek');
    const parcels = await peek(this.#place, checkInteger(options.limit ?? 10, 'limit', 1, 1000));
    return parcels.map((parcel) => this.#place.show(parcel));
  }

  /**
   * Moves the ready, delayed and dead messages to a queue of any client, with their ids, due times, attempts and order.
   * It first refuses what the target cannot hold. If it is interrupted, a message may be in both, never in neither.
   */
  async moveTo(target: Queue, options: MoveOptions = {}): Promise<MoveResult> {
    if (!(target instanceof Queue)) throw new UsageError(`moveTo takes a client.queue(name), not ${show(target)}`);
    return moveQueue(this.#place, target.#place, options);
  }

  /** One page of its messages. Needs `lookup`. */
  list(options: ListOptions = {}): Promise<MessagePage> {
    return listPage(this.#place, options);
  }

  /** The message with that id, unless it is done or dead. Needs `lookup`. */
  async get(id: string): Promise<ListedMessage | undefined> {
    const { store } = this.#place;
    const lookup = store.require('lookup', 'Getting a message by its id');
    const uuid = asUuid(id);
    const record = uuid && (await store.persist('get', (signal) => lookup.get(this.name, uuid, signal)));
    return record ? { ...this.#place.show(openRecord(record, store)), state: record.state } : undefined;
  }

  /** Deletes a ready or delayed message. False if there is none: a held one is not touched. Needs `lookup`. */
  async cancel(id: string): Promise<boolean> {
    const { store } = this.#place;
    const lookup = store.require('lookup', 'Cancelling a message');
    const uuid = asUuid(id);
    return uuid !== undefined && store.change('cancel', (signal) => lookup.cancel(this.name, uuid, signal));
  }

  /** Gives a waiting message, found by id or unique key, a new time. False if there is none. Needs `lookup`. */
  async reschedule(message: string | { readonly key: string }, when: When): Promise<boolean> {
    const { store } = this.#place;
    const lookup = store.require('lookup', 'Rescheduling a message');
    checkOptions(when, ['delay', 'at'], 'reschedule');
    const timing = parseWhen(when, store.now());
    let target: { id: string } | { key: string };
    if (typeof message === 'string') {
      const id = asUuid(message);
      if (!id) return false;
      target = { id };
    } else {
      checkOptions(message, ['key'], 'the message to reschedule');
      target = { key: storeKeyOf(checkKey(message.key, 'key')) };
    }
    return store.change('reschedule', (signal) => lookup.reschedule(this.name, target, timing, signal));
  }

  /** Stops every consumer's claims within a second. Sends and running handlers go on. Needs `registry`. */
  async pause(): Promise<void> {
    await this.#pauses.set(this.name, true);
  }

  /** Undoes `pause`. */
  async resume(): Promise<void> {
    await this.#pauses.set(this.name, false);
  }

  /** Needs `registry`. */
  isPaused(): Promise<boolean> {
    return this.#pauses.isPaused(this.name);
  }

  get #pauses() {
    return this.#place.runtime.pausesFor(this.name);
  }
}

/** Text that is no UUID is the id of no message. */
function asUuid(id: string): string | undefined {
  if (typeof id !== 'string') throw new UsageError(`A message id must be a string, not ${show(id)}`);
  return /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(id) ? id.toLowerCase() : undefined;
}
