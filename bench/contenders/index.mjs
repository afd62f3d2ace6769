// A contender's module exports `open({ url, backend, params })`, which resolves to a client:
//
//   queue(name) → { send(body, options), sendBatch(bodies, optionsOf), consumer(handler), size() }
//   close()
//
// `consumer` resolves to `{ start(), stop() }`, connected but idle; `stop` resolves once every ack is stored. `size`
// counts what is neither finished nor dead. `params` are the workload's, such as `concurrency`. The other methods, and
// the options of a send, come with the features that the contender lists here.

const contender = (file, backends, features, more) => ({
  backends,
  features: features.split(' '),
  open: async (trial) => (await import(new URL(`${file}.mjs`, import.meta.url).href)).open(trial),
  ...more,
});

const KESTREL = ['kestrel', 'kestrel-nosync'];

export const contenders = {
  Ackord: contender(
    'ackord',
    ['redis', 'postgres', 'memory', ...KESTREL],
    'delay retry dead priority unique group topic transaction transactionalHandler rateLimit batch isolation idle ' +
      'reader ackord',
  ),
  BullMQ: contender('bullmq', ['redis', 'postgres'], 'delay retry dead priority unique rateLimit isolation idle'),
  'bee-queue': contender('bee-queue', ['redis'], 'delay retry unique idle'),
  groupmq: contender('groupmq', ['redis'], 'group', { onlyFor: 'group' }),
  'pg-boss': contender(
    'pg-boss',
    ['postgres'],
    'delay retry dead priority unique group topic transaction transactionalHandler batch idle',
  ),
  'graphile-worker': contender('graphile-worker', ['postgres'], 'delay priority unique transaction idle'),
  fastq: contender('fastq', ['memory'], ''),
  sockets: contender('sockets', KESTREL, 'reader', { onlyFor: 'reader' }),
  'sockets, other server': contender('sockets', KESTREL, 'reader', { onlyFor: 'reader', usesOtherServer: true }),
};
