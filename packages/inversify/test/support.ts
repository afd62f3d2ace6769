import { defineMessage } from '@ackord/core';
import { testClient } from '@ackord/testing';
import { onTestFinished } from 'vitest';
import { ackordModule, bindHandler } from '../src/index.ts';

export const Job = defineMessage('job');
export const QUIET = { warn() {}, error() {} };

/** Binds a handler of jobs, which calls `handle(message, context, ...dependencies)`. */
export function bindJob(container, handle, binding = {}) {
  class Worker {
    constructor(...dependencies) {
      this.dependencies = dependencies;
    }
    handle(message, context) {
      return handle.call(this, message, context, ...this.dependencies);
    }
  }
  return bindHandler(container, Worker, { message: Job, queue: 'jobs', inject: [], ...binding });
}

/** Starts the container on a test client. `run` sends jobs and waits for what comes of them. */
export async function start(container, options = {}) {
  const client = await testClient({ logger: QUIET });
  onTestFinished(() => client.close());
  await container.loadAsync(ackordModule(container, { client, config: {}, ...options }));
  const run = async (bodies, queue = 'jobs') => {
    await client.producer(queue).sendBatch(bodies.map((body) => Job(body)));
    await client.settle();
  };
  return { client, run };
}
