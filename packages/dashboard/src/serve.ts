import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { type Client, checkInteger, UsageError } from '@ackord/core';
import { getRequestListener } from '@hono/node-server';
import { type DashboardOptions, dashboard } from './app.ts';
import { isLoopback } from './guards.ts';

/** Options of {@link serveDashboard}. */
export interface ServeOptions extends DashboardOptions {
  /** Default 4280; 0 takes any free one. */
  readonly port?: number | undefined;
  /** Default 127.0.0.1. Any but loopback needs a `token`. */
  readonly host?: string | undefined;
}

/** A dashboard that is listening. */
export interface DashboardServer {
  readonly url: string;
  /** Stops listening. The client stays open. */
  close(): Promise<void>;
}

/** Serves the dashboard on a port of its own. */
export async function serveDashboard(client: Client, options: ServeOptions = {}): Promise<DashboardServer> {
  const { port = 4280, host = '127.0.0.1', hosts = [], ...rest } = options;
  checkInteger(port, 'port', 0, 65_535);
  const isGuarded = rest.token !== undefined || rest.authorize !== undefined;
  // A further host name means a proxy in front, which is as open as another address.
  if (!isGuarded && ![host, ...hosts].every(isLoopback)) {
    throw new UsageError('A dashboard that is reached other than by loopback needs a token');
  }
  const addresses = Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
  const ownNames = isLoopback(host) ? [] : [host, hostname(), ...addresses];
  const authorize = isGuarded ? rest.authorize : () => true;
  const handler = dashboard(client, { ...rest, authorize, hosts: [...hosts, ...ownNames] });
  const server = createServer(getRequestListener(handler, { overrideGlobalObjects: false }));
  await once(server.listen(port, host), 'listening');
  const path = (rest.basePath ?? '').replace(/\/?$/, '/');
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}${path}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
