import { describeAdapter } from '@ackord/conformance';
import { inject } from 'vitest';
import { redis } from '../src/index.ts';
import { CAPABILITIES } from './support.ts';

describeAdapter({ name: 'redis', adapter: redis(inject('redisUrl')), capabilities: CAPABILITIES });
