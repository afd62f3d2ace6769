import { importProduct } from '../harness/product.mjs';

const { connect, defineMessage, isolated } = await importProduct('ackord');

export async function open({ url, params }) {
  const { concurrency, needs } = params;
  const extension = params.through ? await (await import('./ackord-extensions.mjs'))[params.through](params) : {};
  const Job = defineMessage('job', extension.schema);
  const client = await connect({ url, ...extension.connectOptions });
  await extension.attach?.(client);
  client.on('error', (error) => {
    console.error(error);
    process.exit(1);
  });
  // The failures that these workloads cause would be logged if nothing listened.
  if (needs === 'retry' || needs === 'reader') client.on('retried', () => {});
  if (needs === 'dead') client.on('dead', () => {});

  const consumeOptions = {
    concurrency,
    ...(needs === 'retry' && { backoff: 0 }),
    ...(needs === 'dead' && { maxAttempts: 1 }),
    ...(needs === 'rateLimit' && { rateLimit: { limit: params.perSecond, per: '1s' } }),
  };

  function handlersFor(handler) {
    if (needs === 'isolation') {
      client.on('acked', ({ message }) => handler(message.body));
      return isolated(new URL('./empty-handler.mjs', import.meta.url));
    }
    if (needs === 'batch') {
      const options = { size: params.batchSize, wait: 10 };
      return [Job.batchHandler((messages) => handler(messages.map(({ body }) => body)), options)];
    }
    if (needs === 'transactionalHandler') {
      return [
        Job.transactionalHandler(({ body }, { transaction }) =>
          handler(body, (...query) => transaction.query(...query)),
        ),
      ];
    }
    return [Job.handler(({ body }) => handler(body))];
  }

  const sendOptions = (options) => (options?.key ? { unique: { key: options.key, onDuplicate: 'keep' } } : options);

  return {
    async queue(name) {
      const producer = client.producer(name);
      return {
        send: (body, options) => producer.send(Job(body), sendOptions(options)),
        sendBatch: (bodies, optionsOf) => producer.sendBatch(bodies.map((body) => Job(body, optionsOf?.(body)))),
        async consumer(handler) {
          let consumer;
          return {
            async start() {
              consumer = await (extension.consume?.({ client, name, Job, handler, concurrency }) ??
                client.consume(name, handlersFor(handler), consumeOptions));
            },
            stop: () => consumer.stop(),
          };
        },
        reader: () => reader(client, name, params),
        redrive: () => client.queue(name).dead.redrive(),
        async size() {
          const { ready, delayed, active } = await client.queue(name).stats();
          return ready + delayed + active;
        },
      };
    },
    async topic(type, queues) {
      if (client.capabilities.registry) {
        const Event = defineMessage(type);
        for (const queue of queues) await client.subscribe(queue, [Event]);
        return { publish: (body) => client.publish(Event(body)), close() {} };
      }
      const routed = await connect({ url, routes: { job: queues } });
      return { publish: (body) => routed.publish(Job(body)), close: () => routed.close() };
    },
    close: () => client.close(),
  };
}

function reader(client, name, { abandonMs }) {
  const stopping = new AbortController();
  const options = { signal: stopping.signal, ...(abandonMs && { timeout: abandonMs, backoff: 0 }) };
  const deliveries = client.receive(name, options)[Symbol.asyncIterator]();
  return {
    async take() {
      const { value } = await deliveries.next();
      return value && { body: value.message.body, ack: () => value.ack(), abandon() {} };
    },
    async close() {
      stopping.abort();
      await deliveries.return();
    },
  };
}
