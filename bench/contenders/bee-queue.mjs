import Queue from 'bee-queue';
import { crashOnError } from './shared.mjs';

export async function open({ url, params }) {
  const settings = { redis: { url }, removeOnSuccess: true, getEvents: false, sendEvents: false, storeJobs: false };
  const queues = [];

  return {
    async queue(name) {
      const queue = await crashOnError(new Queue(name, { ...settings, isWorker: false })).ready();
      queues.push(queue);
      const jobOf = (body, options) => {
        const job = queue.createJob(body);
        if (params.needs === 'retry') job.retries(1);
        if (options?.key) job.setId(options.key);
        if (options?.delay) job.delayUntil(Date.now() + options.delay);
        return job;
      };
      return {
        send: (body, options) => jobOf(body, options).save(),
        async sendBatch(bodies, optionsOf) {
          const errors = await queue.saveAll(bodies.map((body) => jobOf(body, optionsOf?.(body))));
          for (const error of errors.values()) throw error;
        },
        async consumer(handler) {
          const worker = new Queue(name, { ...settings, activateDelayedJobs: params.needs === 'delay' });
          await crashOnError(worker).ready();
          return {
            start: () => worker.process(params.concurrency, (job) => handler(job.data)),
            stop: () => worker.close(),
          };
        },
        async size() {
          const { waiting, delayed, active } = await queue.checkHealth();
          return waiting + delayed + active;
        },
      };
    },
    close: () => Promise.all(queues.map((queue) => queue.close())),
  };
}
