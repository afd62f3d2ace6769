import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { createAdminServer } from './admin.ts';
import { type Config, type KestrelServerOptions, loadConfig } from './config.ts';
import { messageOf } from './errors.ts';
import { Disk } from './journal/disk.ts';
import { Folder } from './journal/folder.ts';
import { Connection } from './protocol/connection.ts';
import type { ServerContext } from './protocol/session.ts';
import { Queues } from './queue/queues.ts';
import { Status } from './status.ts';

const SWEEP_MS = 1000;
const BACKLOG = 4096;
const KEEP_ALIVE_MS = 60_000;
/** How long clients get to read their last replies when the server stops. */
const FAREWELL_MS = 250;

/** A running server. */
export interface KestrelServer extends AsyncDisposable {
  readonly host: string;
  readonly port: number;
  /** The port of `/stats.json`, if one was asked for. */
  readonly adminPort: number | undefined;
  /** Resolves once the server has stopped, by `close()` or by a client's `shutdown`. */
  readonly closed: Promise<void>;
  /** Answers the sets that it has taken, returns open reads, syncs every journal and frees the folder. */
  close(): Promise<void>;
}

/** Replays the journals in the data folder, and resolves once the server is listening. */
export async function startKestrelServer(options: KestrelServerOptions): Promise<KestrelServer> {
  const config = loadConfig(options);
  const folder = await Folder.open(config.data);
  const queues = new Queues(config, new Disk(folder, config.log));
  const connections = new Set<Connection>();
  const listener = createServer({
    pauseOnConnect: true,
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: KEEP_ALIVE_MS,
  });
  let admin: ReturnType<typeof createAdminServer> | undefined;
  let sweeper: NodeJS.Timeout | undefined;

  const stop = new AbortController();
  const closed = once(stop.signal, 'abort').then(async () => {
    clearInterval(sweeper);
    listener.close();
    admin?.close().closeAllConnections();
    // Waiters go first, so that they are not handed the reads that others give up.
    for (const queue of queues.byName.values()) queue.dismissWaiters();
    for (const connection of connections) connection.finish('abort');
    await queues.close();
    const farewell = setTimeout(() => {
      for (const connection of connections) connection.cut();
    }, FAREWELL_MS);
    await Promise.all([...connections].map((connection) => connection.closed));
    clearTimeout(farewell);
    folder.close();
  });
  const close = (): Promise<void> => {
    stop.abort();
    return closed;
  };

  try {
    queues.recover();
    const context: ServerContext = {
      queues,
      status: new Status(folder),
      maxOpen: config.maxOpen,
      password: config.password,
      reload: () => queues.configure(loadConfig(options)),
      shutdown: () => stop.abort(),
    };
    listener.on('connection', (socket) => {
      const connection = new Connection(socket, context);
      connections.add(connection);
      queues.counters.total_connections++;
      queues.counters.curr_connections++;
      connection.closed.then(() => {
        connections.delete(connection);
        queues.counters.curr_connections--;
      });
    });
    admin = config.adminPort === undefined ? undefined : createAdminServer(context);
    const adminAddress = admin && (await listen(admin, config.adminPort, config));
    const { address: host, port } = await listen(listener, config.port, config);
    sweeper = setInterval(() => queues.sweep(), SWEEP_MS);
    return { host, port, adminPort: adminAddress?.port, closed, close, [Symbol.asyncDispose]: close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function listen(server: Server, port: number | undefined, { host, log }: Config): Promise<AddressInfo> {
  await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  server.on('error', (error) => log(`Cannot accept a connection: ${messageOf(error)}`));
  return server.address() as AddressInfo;
}
