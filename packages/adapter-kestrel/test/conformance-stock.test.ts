import { describeAdapter } from '@ackord/conformance';
import { afterAll } from 'vitest';
import { kestrel } from '../src/index.ts';
import { startKestrelProcess } from './servers.ts';
import { guarantees } from './subject.ts';

const server = await startKestrelProcess({ maxOpen: 1 });
afterAll(() => server.stop());

describeAdapter({
  name: 'Kestrel, stock commands only',
  adapter: kestrel(`${server.url}?stock=true`),
  capabilities: ['bare'],
  guarantees: { ...guarantees, returnOrder: false },
});
