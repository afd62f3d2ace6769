import { describeAdapter } from '@ackord/conformance';
import { MemoryStore, memory } from '../src/index.ts';

describeAdapter({
  name: 'memory',
  adapter: memory({ store: new MemoryStore() }),
  capabilities: ['lapses', 'priority', 'unique', 'groups', 'lookup', 'registry'],
});
