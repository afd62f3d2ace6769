import { describeAdapter } from '@ackord/conformance';
import { afterAll } from 'vitest';
import { kestrel } from '../src/index.ts';
import { startKestrelProcess } from './servers.ts';
import { guarantees } from './subject.ts';

const server = await startKestrelProcess({ password: 'p@ss:w/rd' });
afterAll(() => server.stop());

describeAdapter({
  name: 'Kestrel, binary protocol with a password',
  adapter: kestrel(`kestrel+binary://app:${encodeURIComponent('p@ss:w/rd')}@127.0.0.1:${server.port}`),
  capabilities: ['bare', 'lapses'],
  guarantees,
});
