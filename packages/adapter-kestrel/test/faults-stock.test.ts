import { describeFaults } from '@ackord/conformance';
import { afterAll } from 'vitest';
import { BACKENDS } from '../../../test/backends.ts';

const subject = await BACKENDS['kestrel-stock']();
afterAll(() => subject.store.stop());

// The slow cases are part of `npm run chaos`.
describeFaults(subject, { only: 'quick' });
