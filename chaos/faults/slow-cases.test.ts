import { describeFaults } from '@ackord/conformance';
import { afterAll, describe } from 'vitest';
import { BACKENDS } from '../../test/backends.ts';
import { chosen } from '../support.ts';

// These cases mostly wait, and each backend has a server of its own, so the backends go side by side.
for (const backend of chosen()) {
  const subject = { ...(await BACKENDS[backend]()), harness: { concurrency: 40 } };
  afterAll(() => subject.store.stop());
  // `npm test` has the quick cases of the others.
  describe.concurrent(backend, () => describeFaults(subject, backend === 'kestrel-binary' ? {} : { only: 'slow' }));
}
