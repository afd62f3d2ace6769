import { type AdapterContext, describeError, RefusedError, UnavailableError } from '@ackord/core';
import { isBundled } from './dialect.ts';
import type { Address, Connection } from './protocol/connection.ts';
import { TextConnection } from './protocol/text-connection.ts';
import { Server, UPKEEP_MS } from './server.ts';
import type { Settings } from './settings.ts';

/** The servers of one client. They never talk to each other. */
export class Cluster {
  readonly servers: readonly Server[];
  readonly #upkeep: NodeJS.Timeout;

  /** Resolves once every server has answered or failed, if at least one has answered. */
  static async open(settings: Settings, { signal, onError }: AdapterContext): Promise<Cluster> {
    const connect = await connectorFor(settings);
    signal.throwIfAborted();
    const cluster = new Cluster(settings, connect, onError);
    const close = () => cluster.close();
    signal.addEventListener('abort', close);
    await Promise.all(cluster.servers.map((server) => server.greet()));
    signal.removeEventListener('abort', close);

    const failures = cluster.servers.flatMap((server) => server.down ?? []);
    const denied = failures.find((failure) => failure instanceof RefusedError);
    if (denied || signal.aborted || failures.length === cluster.servers.length) {
      close();
      if (signal.aborted) throw new UnavailableError(`Kestrel at ${cluster.addresses} did not answer in time`);
      throw denied ?? new UnavailableError(failures.map(describeError).join('; '), { cause: failures[0]?.cause });
    }
    for (const failure of failures) onError(failure);
    const leases = !settings.stock && cluster.servers.every((server) => isBundled(server.version));
    for (const server of cluster.servers) server.leases = leases;
    return cluster;
  }

  private constructor(settings: Settings, connect: (address: Address) => Connection, onError: (error: Error) => void) {
    this.servers = settings.hosts.map((address) => new Server(address, settings, () => connect(address), onError));
    this.#upkeep = setInterval(() => {
      for (const server of this.servers) server.upkeep();
    }, UPKEEP_MS).unref();
  }

  get addresses(): string {
    return this.servers.map((server) => server.address).join(', ');
  }

  /** The servers worth asking, starting from another one at each turn. With none in good health, all that are known. */
  usable(turn = 0): readonly Server[] {
    if (this.servers.length === 1) return this.servers;
    let servers = this.servers.filter((server) => !server.down && !server.lagging);
    if (servers.length === 0) servers = this.servers.filter((server) => server.version !== undefined);
    const first = turn % servers.length;
    return [...servers.slice(first), ...servers.slice(0, first)];
  }

  /** Asks every server. Only one that is down, and has been reported, may be missing from the answers. */
  async askAll<Answer>(ask: (server: Server) => Promise<Answer>): Promise<Answer[]> {
    const up = this.servers.filter((server) => !server.down);
    const asked = up.length > 0 ? up : this.usable();
    const outcomes = await Promise.allSettled(asked.map(async (server) => ask(server)));
    const answers = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
    for (const [index, outcome] of outcomes.entries()) {
      if (outcome.status === 'rejected' && (answers.length === 0 || !asked[index]?.down)) throw outcome.reason;
    }
    return answers;
  }

  /** Waits for `work` until `signal` aborts, and then drops the connections that have been silent all that time. */
  until<Result>(signal: AbortSignal | undefined, work: () => Promise<Result>): Promise<Result> {
    const startedAt = performance.now();
    return unlessAborted(signal, work, () => {
      const waited = performance.now() - startedAt;
      for (const server of this.servers) server.dropSilent(Math.max(2 * UPKEEP_MS, waited - 2 * UPKEEP_MS));
    });
  }

  close(): void {
    clearInterval(this.#upkeep);
    for (const server of this.servers) server.close();
  }
}

/** memjs is loaded only by those who use it. */
async function connectorFor({ protocol, login }: Settings): Promise<(address: Address) => Connection> {
  if (protocol === 'text') return (address) => new TextConnection(address);
  const { BinaryConnection } = await import('./protocol/binary-connection.ts');
  return (address) => new BinaryConnection(address, login);
}

/** Waits for `work` until `signal` aborts. */
export function unlessAborted<Result>(
  signal: AbortSignal | undefined,
  work: () => Promise<Result>,
  onAbort?: () => void,
): Promise<Result> {
  if (!signal) return work();
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => {
      reject(signal.reason);
      onAbort?.();
    };
    signal.addEventListener('abort', abort);
    work()
      .finally(() => signal.removeEventListener('abort', abort))
      .then(resolve, reject);
  });
}
