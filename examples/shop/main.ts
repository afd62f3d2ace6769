import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import { loadConfig } from 'ackord/config';
import { Container } from 'inversify';
import { api } from './src/api.ts';
import { Orders } from './src/orders.ts';
import { Records } from './src/records.ts';
import { openShop, outsideWorld } from './src/shop.ts';

const config = await loadConfig({ file: new URL('ackord.json', import.meta.url) });
if (!config.url?.startsWith('postgres')) {
  console.error('Set ACKORD_URL to a PostgreSQL database. The shop keeps its tables and its queues there.');
  process.exit(2);
}

const container = new Container();
container.load(outsideWorld(config.url));
const records = container.get(Records);
await records.createTables();
await openShop(container, { config });

const { fetch } = api(container.get(Orders), records);
const server = serve({ fetch, hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3000) });
await once(server, 'listening');
const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
await records.putMerchant('demo', `${address}/demo-webhook`);
const signalled = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
console.log(`The shop is open at ${address}`);

await signalled;
await once(server.close(), 'close');
await container.unbindAllAsync();
