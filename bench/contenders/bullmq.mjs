import { createPostgresBackend, Queue, Worker } from 'bullmq';
import { crashOnError, POOL_SIZE } from './shared.mjs';

export async function open({ url, backend, params }) {
  const { concurrency, needs } = params;
  const onPostgres = backend === 'postgres';
  const factory = onPostgres ? createPostgresBackend : undefined;
  const connection = onPostgres ? { connectionString: url, migrate: true, max: POOL_SIZE } : { url };
  const defaultJobOptions = { removeOnComplete: true, attempts: needs === 'retry' ? 2 : 1 };
  const limiter = needs === 'rateLimit' ? { max: params.perSecond, duration: 1000 } : undefined;
  const jobOptions = (options) => (options?.key ? { deduplication: { id: options.key } } : options);
  const queues = [];

  return {
    async queue(name) {
      const queue = crashOnError(new Queue(name, { connection, defaultJobOptions }, factory));
      queues.push(queue);
      await queue.waitUntilReady();
      return {
        send: (body, options) => queue.add('job', body, jobOptions(options)),
        sendBatch: (bodies, optionsOf) =>
          queue.addBulk(bodies.map((data) => ({ name: 'job', data, opts: optionsOf?.(data) }))),
        async consumer(handler) {
          const isolated = needs === 'isolation';
          const processor = isolated ? new URL('./empty-handler.mjs', import.meta.url) : (job) => handler(job.data);
          const options = { connection, concurrency, limiter, autorun: false };
          const worker = crashOnError(new Worker(name, processor, options, factory));
          if (isolated) worker.on('completed', (job) => handler(job.data));
          await worker.waitUntilReady();
          return { start: () => void worker.run(), stop: () => worker.close() };
        },
        redrive: () => queue.retryJobs(),
        size: () => queue.getJobCountByTypes('waiting', 'prioritized', 'delayed', 'active'),
      };
    },
    close: () => Promise.all(queues.map((queue) => queue.close())),
  };
}
