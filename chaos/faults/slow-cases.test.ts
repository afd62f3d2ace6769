import { describeFaults } from '@ackord/conformance';
import { afterAll } from 'vitest';
import { BACKENDS } from '../../test/backends.ts';
import { chosen } from '../support.ts';

for (const backend of chosen()) {
  const subject = await BACKENDS[backend]();
  afterAll(() => subject.store.stop());
  // `npm test` has the quick cases of the others.
  describeFaults(subject, backend === 'kestrel-binary' ? {} : { only: 'slow' });
}
