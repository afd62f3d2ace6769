import { describeAdapter } from '@ackord/conformance';
import { afterAll } from 'vitest';
import { kestrel } from '../src/index.ts';
import { startKestrelProcess } from './servers.ts';
import { guarantees } from './subject.ts';

const server = await startKestrelProcess();
afterAll(() => server.stop());

describeAdapter({
  name: 'Kestrel, bundled server',
  adapter: kestrel(server.url),
  capabilities: ['bare', 'lapses'],
  guarantees,
});
