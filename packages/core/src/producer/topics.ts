import { setImmediate } from 'node:timers/promises';
import { isDate } from 'node:util/types';
import { ignore } from '../async.ts';
import { describeError, PublishError, UnavailableError, UnroutedError, UsageError } from '../errors.ts';
import { decodeBody, encodeBody } from '../message/body.ts';
import {
  checkOutgoing,
  type ItemResult,
  type Outgoing,
  outgoing,
  type SendOptions,
  type SendResult,
} from '../message/outgoing.ts';
import { checkQueueName, checkType, lineageOf } from '../names.ts';
import { checkOptions, entriesOf, isPlain, show } from '../options.ts';
import type { Runtime } from '../runtime.ts';
import { packValue, Table, unpackValue } from '../store/registry.ts';
import { mergeOptions, SEND_OPTIONS } from './draft.ts';
import { QueueProducer } from './producer.ts';

/** For each message type, the queues that take it and its subtypes. */
export type Routes = Readonly<Record<string, readonly string[]>>;

/** How a message is published. */
export type PublishOptions = SendOptions & {
  /** Lets a message that no queue takes be dropped, which is otherwise an error. */
  readonly allowUnrouted?: boolean | undefined;
};

/** A definition, as far as a subscription cares. */
export interface Subscribable {
  readonly type: string;
}

export type QueuesByType = Map<string, string[]>;

export function checkRoutes(routes: Routes | undefined): QueuesByType {
  return new Map(
    entriesOf(routes, 'routes').map(([type, queues]) => {
      if (!Array.isArray(queues)) throw new UsageError(`routes[${show(type)}] must be an array of queue names`);
      return [checkType(type), queues.map((queue) => checkQueueName(queue))];
    }),
  );
}

/** Sends a message to every queue that takes its type, by a static route or a stored subscription. */
export class Topics {
  readonly #runtime: Runtime;
  readonly #routes: QueuesByType;
  #nextRead: Promise<QueuesByType> | undefined;
  #lastRead: Promise<unknown> = Promise.resolve();

  constructor(runtime: Runtime, routes: QueuesByType) {
    this.#runtime = runtime;
    this.#routes = routes;
  }

  async subscribe(queue: string, definitions: readonly Subscribable[]): Promise<void> {
    const added = typesOf(definitions);
    await this.#change(queue, (types) => [...new Set([...types, ...added])]);
  }

  async unsubscribe(queue: string, definitions: readonly Subscribable[] | undefined): Promise<void> {
    const removed = definitions === undefined ? undefined : typesOf(definitions);
    await this.#change(queue, (types) => (removed ? types.filter((type) => !removed.includes(type)) : []));
  }

  publish(message: Outgoing, options: PublishOptions = {}): Promise<Record<string, SendResult>> {
    const published = this.#publish(message, options);
    this.#runtime.outbox.track(published);
    return published.then();
  }

  async #publish(message: Outgoing, options: PublishOptions): Promise<Record<string, SendResult>> {
    const runtime = this.#runtime;
    runtime.outbox.checkOpen();
    checkOutgoing(message);
    checkOptions(options, [...SEND_OPTIONS, 'allowUnrouted'], 'publish');
    const { allowUnrouted, ...sendOptions } = options;
    const { type } = message;
    if (type === undefined)
      throw new UsageError('An untyped message cannot be published, as queues subscribe to types');
    const now = runtime.clock.now();
    const copy = this.#snapshot(message, sendOptions);
    const subscriptions = runtime.store.adapter.capabilities.registry ? await this.#subscriptions() : undefined;
    const takers = (name: string) => [...(this.#routes.get(name) ?? []), ...(subscriptions?.get(name) ?? [])];
    const queues = [...new Set([...lineageOf(type)].flatMap(takers))].sort();
    if (queues.length === 0 && !allowUnrouted) {
      throw new UnroutedError(`No queue takes "${type}". Subscribe one, add a route, or pass allowUnrouted: true`);
    }
    const sends = queues.map((queue) => new QueueProducer(runtime, queue).sendAdmitted(copy, undefined, now));
    const results = await Promise.all(sends.map((send): Promise<ItemResult> => send.catch((error) => ({ error }))));
    const byQueue = Object.fromEntries(queues.map((queue, index) => [queue, results[index] as ItemResult]));
    const errors = results.flatMap((result) => result.error ?? []);
    if (errors.length === 0) return byQueue as Record<string, SendResult>;
    // The message's own fault is the same for every queue, and is best told as itself.
    const isOwnFault = errors.length === results.length && !errors.some((error) => 'fate' in error);
    throw isOwnFault ? errors[0] : new PublishError(byQueue);
  }

  /** The destinations are known only later, and by then the caller may have changed its objects. */
  #snapshot({ type, body, options, schema }: Outgoing, overrides: SendOptions): Outgoing {
    const { codec } = this.#runtime;
    const { text, encoding } = encodeBody(body, codec);
    const merged = mergeOptions(options, Object.keys(overrides).length > 0 ? overrides : undefined);
    return outgoing(type, decodeBody(text, encoding, codec), merged && copyOf(merged), schema);
  }

  /** Always read after the call that asks, so no subscription is missed. Calls share reads, and keep their order. */
  #subscriptions(): Promise<QueuesByType> {
    if (!this.#nextRead) {
      this.#nextRead = this.#readAfter(this.#lastRead);
      this.#lastRead = this.#nextRead.catch(ignore);
    }
    return this.#nextRead;
  }

  async #readAfter(previous: Promise<unknown>): Promise<QueuesByType> {
    const askedAt = this.#runtime.clock.now();
    await previous;
    await setImmediate();
    this.#nextRead = undefined;
    const queuesByType: QueuesByType = new Map();
    const subscriptions = await this.#table()
      .listPatiently(askedAt)
      .catch((cause) => {
        throw new UnavailableError(
          `Nothing was published, as the subscriptions could not be read: ${describeError(cause)}`,
          { cause },
        );
      });
    for (const [queue, value] of subscriptions) {
      for (const type of unpackValue<string[]>(value)) {
        queuesByType.get(type)?.push(queue) ?? queuesByType.set(type, [queue]);
      }
    }
    return queuesByType;
  }

  async #change(queue: string, next: (types: string[]) => string[]): Promise<void> {
    await this.#table().update(checkQueueName(queue), (value) => {
      const types = next(value === undefined ? [] : unpackValue<string[]>(value));
      return types.length > 0 ? packValue(types) : undefined;
    });
  }

  #table(): Table {
    return new Table(this.#runtime.store, { name: 'subscriptions' }, 'A subscription');
  }
}

/** A value of the wrong kind is left as it is, for the send to refuse by name. */
function copyOf(options: SendOptions): SendOptions {
  const { at, headers, unique } = options;
  return {
    ...options,
    ...(isDate(at) && { at: new Date(at) }),
    ...(headers && { headers: { ...headers } }),
    ...(isPlain(unique) && { unique: { ...unique } }),
  } as SendOptions;
}

function typesOf(definitions: readonly Subscribable[]): string[] {
  if (!Array.isArray(definitions) || definitions.length === 0 || !definitions.every((definition) => definition?.type)) {
    throw new UsageError(`Expected an array of message definitions, not ${show(definitions)}`);
  }
  return definitions.map(({ type }) => checkType(type));
}
