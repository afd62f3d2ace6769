import { ClosedError, StoreError } from '@ackord/core';
import { type Cluster, Command, type Redis } from 'ioredis';
import { commandError, connectError, isReply } from './failures.ts';
import { type ScriptName, script } from './scripts.ts';
import type { Client, Target } from './target.ts';
import { Watchdog } from './watchdog.ts';

export type Argument = string | number;

const DIAL_TIMEOUT = 8000;
const closedError = () => new ClosedError('The connection to Redis is closed');

/**
 * One connection to a server, or one to each node of a cluster. It connects when a call needs it, so nothing runs in the
 * background during an outage, and it sends each command once. Strings come back as Buffers.
 */
export class Connection {
  readonly #target: Target;
  readonly #watchdog = new Watchdog(() => this.#nodes('all'));
  #client: Client | undefined;
  #dialing: Promise<Client> | undefined;
  #giveUpDialing: ((reason: Error) => void) | undefined;
  #closed = false;

  constructor(target: Target) {
    this.#target = target;
  }

  /** Runs a script, and loads it if the server does not have it. */
  async run<Reply>(name: ScriptName, keys: string[], args: readonly Argument[], signal?: AbortSignal): Promise<Reply> {
    const { sha, source } = script(name);
    // While a slot migrates, a script that deletes one of its keys is stopped halfway. With a key that never exists
    // among them, it is told to try again before it starts.
    const declared = this.#target.isCluster && keys[0] ? [...keys, `${keys[0]}:absent`] : keys;
    const rest = [declared.length, ...declared, ...args];
    try {
      return await this.command('evalsha', [sha, ...rest], signal, keys[0]);
    } catch (error) {
      const { cause } = error as Error;
      if (!(isReply(cause) && cause.message.startsWith('NOSCRIPT'))) throw error;
      return this.command('eval', [source, ...rest], signal, keys[0]);
    }
  }

  /** As {@link run}, and then waits until the replicas that were asked for have what it wrote. */
  runDurably<Reply>(name: ScriptName, keys: string[], args: readonly Argument[], signal?: AbortSignal): Promise<Reply> {
    const reply = this.run<Reply>(name, keys, args, signal);
    if (this.#target.replicas === 0) return reply;
    return reply.then(async (answer) => {
      await this.#waitForReplicas(keys[0] as string, signal);
      return answer;
    });
  }

  /** Sends a command to the server that has its key, or to `node`. */
  async command<Reply>(name: string, args: Argument[], signal?: AbortSignal, key = '', node?: Redis): Promise<Reply> {
    signal?.throwIfAborted();
    const call = this.#watchdog.begin(signal);
    try {
      const client = node ?? (this.#client?.status === 'ready' ? this.#client : await this.connect(signal));
      try {
        return (await client.sendCommand(new Command(name, args))) as Reply;
      } catch (error) {
        this.#recover(client, error);
        throw commandError(error, key);
      }
    } finally {
      this.#watchdog.end(call);
    }
  }

  /** The server, or each primary of the cluster. */
  async primaries(signal?: AbortSignal): Promise<Redis[]> {
    const client = await this.connect(signal);
    if (!client.isCluster) return [client as Redis];
    // A node leaves the pool when its connection ends, and only a refresh brings it back.
    await new Promise<void>((resolve, reject) => {
      const { address } = this.#target;
      (client as Cluster).refreshSlotsCache((error) => (error ? reject(connectError(error, address)) : resolve()));
    });
    return this.#nodes('master');
  }

  async connect(signal?: AbortSignal): Promise<Client> {
    if (this.#closed) throw closedError();
    if (this.#client?.status === 'ready') return this.#client;
    this.#dialing ??= this.#dial().finally(() => {
      this.#dialing = undefined;
    });
    const client = await this.#dialing;
    signal?.throwIfAborted();
    return client;
  }

  close(): void {
    this.#closed = true;
    this.#giveUpDialing?.(closedError());
    this.#watchdog.stop();
    this.#drop();
  }

  async #dial(): Promise<Client> {
    this.#drop();
    const client = this.#target.createClient();
    this.#client = client;
    let timer: NodeJS.Timeout | undefined;
    try {
      await new Promise<void>((resolve, reject) => {
        this.#giveUpDialing = reject;
        timer = setTimeout(() => reject(new Error(`No answer in ${DIAL_TIMEOUT / 1000} s`)), DIAL_TIMEOUT);
        // Only the event names the cause, and after a failed SELECT it is the only sign. Later errors fail calls.
        client.on('error', reject);
        client.connect().then(resolve, reject);
      });
      return client;
    } catch (error) {
      this.#drop();
      throw this.#closed ? closedError() : connectError(error, this.#target.address);
    } finally {
      clearTimeout(timer);
    }
  }

  #drop(): void {
    if (this.#client?.status !== 'end') this.#client?.disconnect();
    this.#client = undefined;
  }

  /** Prepares for the next call to find the right server. */
  #recover(client: Client, error: unknown): void {
    const current = this.#client;
    const lostItsRole = isReply(error) && /^(?:READONLY|MASTERDOWN|CLUSTERDOWN)/.test(error.message);
    if (current?.isCluster) {
      if (current.status === 'ready' && (lostItsRole || !isReply(error))) (current as Cluster).refreshSlotsCache();
    } else if (lostItsRole && client === current) {
      this.#drop();
    }
  }

  #nodes(role: 'all' | 'master'): Redis[] {
    const client = this.#client;
    if (!client) return [];
    return client.isCluster ? (client as Cluster).nodes(role) : [client as Redis];
  }

  /** WAIT speaks for its own connection, so it leaves in the tick of the script's reply, before that can be replaced. */
  async #waitForReplicas(key: string, signal: AbortSignal | undefined): Promise<void> {
    const { replicas, replicaTimeout } = this.#target;
    const node = this.#nodeOf(key);
    const count =
      node?.status === 'ready'
        ? await this.command<number>('wait', [replicas, replicaTimeout], signal, key, node).catch((cause) => {
            throw new StoreError(`Redis did not say whether its replicas have a write: ${cause.message}`, { cause });
          })
        : 0;
    if (count < replicas) {
      throw new StoreError(`Only ${count} of ${replicas} Redis replicas confirmed a write within ${replicaTimeout} ms`);
    }
  }

  #nodeOf(key: string): Redis | undefined {
    if (!this.#client?.isCluster) return this.#client as Redis | undefined;
    const primary = (this.#client as Cluster).slots[new Command('get', [key]).getSlot() as number]?.[0];
    return this.#nodes('all').find(({ options }) => `${options.host}:${options.port}` === primary);
  }
}
