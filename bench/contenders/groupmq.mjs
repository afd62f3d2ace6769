import { Queue, Worker } from 'groupmq';
import { Redis } from 'ioredis';
import { crashOnError } from './shared.mjs';

export async function open({ url, params }) {
  const redis = crashOnError(new Redis(url, { maxRetriesPerRequest: null }));
  const closing = [];

  return {
    async queue(namespace) {
      const queue = new Queue({ redis, namespace, autoBatch: { size: 1000, maxWaitMs: 1 } });
      const send = (data, { group }) => queue.add({ groupId: group, data });
      return {
        send,
        sendBatch: (bodies, optionsOf) => Promise.all(bodies.map((body) => send(body, optionsOf(body)))),
        async consumer(handler) {
          let worker;
          return {
            start() {
              worker = new Worker({ queue, concurrency: params.concurrency, handler: (job) => handler(job.data) });
            },
            // Closing sleeps for a fixed time, which is not counted against it. It first finishes the groups it began.
            async stop() {
              closing.push(worker.close());
              while (await queue.getActiveCount());
            },
          };
        },
        async size() {
          await Promise.all(closing);
          return (await queue.getWaitingCount()) + (await queue.getActiveCount());
        },
      };
    },
    close: () => redis.quit(),
  };
}
