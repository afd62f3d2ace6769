import { describeAdapter } from '@ackord/conformance';
import { afterAll, beforeAll } from 'vitest';
import { redis } from '../../packages/adapter-redis/src/index.ts';
import { CAPABILITIES } from '../../packages/adapter-redis/test/support.ts';
import { startCluster } from '../../packages/adapter-redis/test/topologies.ts';

let cluster: Awaited<ReturnType<typeof startCluster>>;

beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

describeAdapter({
  name: 'redis cluster',
  adapter: (context) => redis(cluster.url)(context),
  capabilities: CAPABILITIES,
});
