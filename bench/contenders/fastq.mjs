import fastq from 'fastq';

const queues = new Map();

/** With a JSON round trip, so that a handler gets its own copy of the body, as it does from any store. */
function createQueue(concurrency) {
  let handle;
  const queue = fastq((text, done) => handle(JSON.parse(text)).then(() => done()), concurrency);
  queue.pause();
  return {
    send: async (body) => queue.push(JSON.stringify(body)),
    async sendBatch(bodies) {
      for (const body of bodies) queue.push(JSON.stringify(body));
    },
    async consumer(handler) {
      handle = handler;
      return { start: () => queue.resume(), stop: async () => queue.pause() };
    },
    size: async () => queue.length(),
  };
}

export async function open({ params }) {
  return {
    async queue(name) {
      if (!queues.has(name)) queues.set(name, createQueue(params.concurrency));
      return queues.get(name);
    },
    close() {},
  };
}
