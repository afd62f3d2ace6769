import { describeAdapter } from '@ackord/conformance';
import { inject } from 'vitest';
import { subjectAt } from './support.ts';

describeAdapter(subjectAt('postgres', () => inject('postgresUrl')));
