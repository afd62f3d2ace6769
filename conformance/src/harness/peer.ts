import { isDeepStrictEqual } from 'node:util';
import {
  type Client,
  type ClientEvents,
  type ConnectOptions,
  type ConsumeOptions,
  type Consumer,
  connect,
  type Message,
  type Producer,
  type Queue,
  type SendOptions,
  type SendResult,
  systemClock,
  untyped,
} from '@ackord/core';
import { equal, times } from './checks.ts';
import { Inbox, type Work } from './inbox.ts';
import { Line } from './line.ts';
import { QUEUE, type Trial } from './trial.ts';

const EVENTS = [
  'sent',
  'polled',
  'started',
  'acked',
  'retried',
  'deferred',
  'dead',
  'leaseLost',
  'overrun',
  'error',
] as const;
type Events = { [Name in (typeof EVENTS)[number]]: ClientEvents[Name][] };
type Counts = Partial<Record<'ready' | 'delayed' | 'active' | 'dead', number>>;
export type PeerOptions = Omit<ConnectOptions, 'url' | 'adapter'>;

/** One client, standing for one process of an application. Its methods use the case's usual queue. */
export class Peer {
  readonly client: Client;
  readonly line: Line;
  readonly producer: Producer;
  readonly queue: Queue;
  /** Every event so far, by name. */
  readonly events = {} as Events;
  readonly #trial: Trial;

  constructor(trial: Trial, client: Client, line: Line) {
    this.#trial = trial;
    this.client = client;
    this.line = line;
    this.producer = client.producer(QUEUE);
    this.queue = client.queue(QUEUE);
    for (const name of EVENTS) {
      const seen: unknown[] = [];
      Object.assign(this.events, { [name]: seen });
      client.on(name, (event) => seen.push(event));
    }
  }

  send(body: unknown, options?: SendOptions): Promise<SendResult> {
    return this.producer.send(untyped(body), options);
  }

  sendAll(bodies: readonly unknown[], options?: SendOptions, queue = QUEUE): Promise<SendResult[]> {
    const outgoings = bodies.map((body) => untyped(body));
    return this.client.producer(queue).sendBatch(outgoings, options);
  }

  /** Starts a consumer, and notes its deliveries. */
  async consume(work?: Work, options?: ConsumeOptions, queue: string | string[] = QUEUE) {
    const inbox = new Inbox(this.#trial);
    const consumer: Consumer = await this.client.consume(queue, inbox.handler(work), options);
    return Object.assign(inbox, { consumer });
  }

  /** Waits until the queue has these counts, and 0 for the others. With none given, until all is worked. */
  async settled(counts: Counts = {}, queue = QUEUE): Promise<void> {
    const expected = { ready: 0, delayed: 0, active: 0, dead: 0, ...counts };
    const read = async () => {
      const { ready, delayed, active, dead } = await this.client.queue(queue).stats();
      return { ready, delayed, active, dead };
    };
    const matches = async () => isDeepStrictEqual(await read(), expected);
    await this.#trial.until(`the stats of "${queue}" to be ${JSON.stringify(expected)}`, matches, read);
  }

  /** Waits until the queue has nothing but that many dead letters, and lists them. */
  async deadLetters(count: number): Promise<Message[]> {
    await this.settled({ dead: count });
    const letters: Message[] = [];
    for await (const letter of this.queue.dead.list()) letters.push(letter);
    equal(letters.length, count, 'the number of dead letters listed');
    return letters;
  }

  /** Waits until its consumer has just found nothing, by a claim that began after this call. */
  async idle(): Promise<void> {
    const { polled } = this.events;
    const before = this.line.calls.claim;
    const from = polled.length;
    const empty = () => this.line.calls.claim > before && polled.slice(from).some(({ count }) => count === 0);
    await this.#trial.until('an empty poll', empty);
  }

  /** Waits for that many events of one name, and returns them all. */
  async heard<Name extends keyof Events>(name: Name, count = 1): Promise<Events[Name]> {
    const seen = this.events[name];
    await this.#trial.until(
      `${count} "${name}" events`,
      () => seen.length >= count,
      () => seen.length,
    );
    return seen;
  }
}

/** Connects a client to the case's namespace. */
export async function join(trial: Trial, options?: PeerOptions): Promise<Peer> {
  const line = new Line();
  const client = await connect({
    adapter: line.wrap(trial.factory),
    namespace: trial.namespace,
    // A clock object stands for a process, so clients that shared one would be isolated together as law 17 asks.
    clock: { ...systemClock },
    logger: { warn() {}, error() {} },
    ...options,
  });
  trial.onEnd(() => {
    line.restore();
    return client.close();
  });
  return new Peer(trial, client, line);
}

/** Connects three clients, each with a consumer of the usual queue, and notes their deliveries together. */
export async function compete(trial: Trial, work?: Work, options?: ConsumeOptions) {
  const seen = new Inbox(trial);
  const peers = await joinThree(trial);
  await Promise.all(peers.map(({ client }) => client.consume(QUEUE, seen.handler(work), options)));
  return { seen, peers, peer: peers[0] };
}

export async function joinThree(trial: Trial): Promise<[Peer, Peer, Peer]> {
  return (await times(3, () => join(trial))) as [Peer, Peer, Peer];
}
