import { setTimeout } from 'node:timers/promises';
import {
  changeCapability,
  changeClaimed,
  changeOutcomes,
  changePutBacks,
  changeRecords,
  changeRequests,
  ignoringFences,
  newToken,
  withUnclaim,
} from './tamper.ts';

/**
 * Faults to put on the memory adapter. `change` replaces some of its members; `context` replaces what it is opened with.
 * Each pattern in `caught` must match the failure of a case of that law. `only` narrows the cases, to save time.
 */
export const BROKEN = [
  {
    law: 1,
    fault: 'confirms a send before it is stored',
    change: (inner) => ({
      async send(...args) {
        setTimeout(30)
          .then(() => inner.send(...args))
          .catch(() => {});
      },
    }),
    caught: [/\[adapter\].*right after the send to be { ready: 2/s, /\[client\].*right after the send/s],
  },
  {
    law: 1,
    fault: 'ignores send tokens',
    change: (inner) => ({ send: (queue, records) => inner.send(queue, records, newToken()) }),
    caught: [/\[adapter\].*\d+ duplicated/s, /\[client\].*saw \[ 'a', 'b', 'a', 'b', 'c' \]/s],
  },
  {
    law: 2,
    fault: 'loses one message in a hundred',
    change: (inner) => {
      let count = 0;
      return {
        send: (queue, records, token) =>
          inner.send(
            queue,
            records.filter(() => ++count % 100 > 0),
            token,
          ),
      };
    },
    caught: [/\[adapter\].*all 400 records, but saw 396/s, /\[client\].*600 deliveries, but saw '594/s],
    only: /exactly once/,
  },
  {
    law: 2,
    fault: 'stores one message in a hundred twice',
    change: (inner) => {
      let count = 0;
      const double = (record) => (++count % 100 > 0 ? [record] : [record, record]);
      return { send: (queue, records, token) => inner.send(queue, records.flatMap(double), token) };
    },
    caught: [/\[adapter\].*4 duplicated/s, /\[client\].*6 duplicated/s],
    only: /exactly once/,
  },
  {
    law: 2,
    fault: 'has an unclaim that does nothing',
    change: withUnclaim(() => {}),
    caught: [
      /\[adapter\].*after unclaim/s,
      /\[client\] lost claims make no dead letter/,
      /\[client\] a consumer that stops/,
    ],
    only: /unclaim/,
  },
  {
    law: 2,
    fault: "releases other consumers' claims in unclaim",
    change: withUnclaim((inner, queue, _own, all) =>
      inner.settle(
        queue,
        all.map((receipt) => ({ kind: 'release', receipt })),
      ),
    ),
    caught: [/after unclaim.*ready: 6/s],
    only: /nobody heard of/,
  },
  {
    law: 2,
    fault: 'counts a lapse in unclaim',
    change: withUnclaim((inner, queue, own) => inner.renew(queue, own, 1).then(() => setTimeout(20))),
    caught: [/the most lapses/, /the lapses of its deliveries/],
    only: /unclaim/,
  },
  {
    law: 2,
    fault: 'keeps one entry for each id',
    change: (inner) => {
      const ids = new Set();
      const isNew = ({ id }) => !ids.has(id) && ids.add(id);
      return { send: (queue, records, token) => inner.send(queue, records.filter(isNew), token) };
    },
    caught: [/3 records to be claimed, but saw \[ 'twin' \]/],
    only: /share an id/,
  },
  {
    law: 3,
    fault: 'rounds long numbers, as Lua does',
    change: changeRecords((record) => ({
      ...record,
      body: record.body.replace(/\b\d{16}\b/g, (digits) => Number(digits).toPrecision(14)),
    })),
    caught: [/\[adapter\].*the claimed records/s, /\[client\].*to be -?9007199254740991, but saw/s],
    only: /as they were given|awkward bodies/,
  },
  {
    law: 3,
    fault: 'cuts a body off at 16 MiB',
    change: changeRecords((record) => ({ ...record, body: record.body.slice(0, 2 ** 24) })),
    caught: [/\[adapter\].*but saw 16777216/s, /\[client\].*the same bytes/s],
    only: /24 MiB|size limit/,
  },
  {
    law: 4,
    fault: 'returns each claim backwards',
    change: changeClaimed((records) => records.toReversed()),
    caught: [/\[adapter\].*the order of the claims/s, /\[client\].*call order/s],
  },
  {
    law: 4,
    fault: 'sends a released message to the back',
    change: (inner) => {
      const claimed = new Map();
      const note = (records) => records.map((record) => claimed.set(record.receipt, record) && record);
      const putBack = (outcome) =>
        outcome.kind === 'release' ? { ...outcome, kind: 'putBack', record: claimed.get(outcome.receipt) } : outcome;
      return { ...changeClaimed(note)(inner), ...changeOutcomes(putBack)(inner) };
    },
    caught: [/the front after a release to be \[ 'a' \], but saw \[ 'd' \]/],
  },
  {
    law: 5,
    fault: 'delivers after half the delay',
    change: changeRecords((record) => (record.delay ? { ...record, delay: Math.ceil(record.delay / 2) } : record)),
    caught: [/\[adapter\].*the dueAt of "delay"/s, /\[client\].*(a wait of|the wait to be)/s],
  },
  {
    law: 5,
    fault: 'delivers 1.5 s late',
    change: changeRecords((record) => (record.delay ? { ...record, delay: record.delay + 1500 } : record)),
    caught: [/\[client\].*within 250 ms/s],
    only: /runs on time/,
    harness: { patience: 5000 },
  },
  {
    law: 5,
    fault: 'keeps a delay in 32 bits',
    change: changeRecords((record) => (record.delay ? { ...record, delay: Math.max(1, record.delay | 0) } : record)),
    caught: [/\[adapter\].*saw \[ 'in \d+ ms' \]/s, /\[client\].*longest timer/s],
  },
  {
    law: 6,
    fault: 'says that it renewed, and does not',
    change: () => ({ renew: async () => undefined }),
    caught: [/\[adapter\].*while the lease is renewed/s, /\[client\].*several leases/s],
  },
  {
    law: 6,
    fault: 'confirms the renewal of a receipt that it has lost',
    change: (inner) => ({ renew: (...args) => inner.renew(...args).then(() => undefined) }),
    caught: [/the deliveries of the late claim/],
    only: /slow to arrive/,
  },
  {
    law: 7,
    fault: 'never lets a lease run out',
    change: (inner) => ({
      ...changeRequests(() => ({ lease: 3_600_000 }))(inner),
      renew: (queue, receipts) => inner.renew(queue, receipts, 3_600_000),
    }),
    caught: [/\[adapter\].*2 records to be claimed/s, /\[client\].*4 deliveries/s],
  },
  {
    law: 8,
    fault: 'ignores fencing',
    change: ignoringFences(),
    caught: [/\[adapter\].*stale receipt to be \[ 'lost' \], but saw \[ 'done' \]/s, /\[client\].*after the thaw/s],
  },
  {
    law: 8,
    fault: 'calls a stale settle done',
    change: (inner) => ({ settle: (...args) => inner.settle(...args).then(() => undefined) }),
    caught: [/a stale release to be \[ 'lost' \]/],
  },
  {
    law: 9,
    fault: 'keeps the old envelope on a put-back',
    change: (inner) => {
      const envelopes = new Map();
      const note = (records) => records.map((record) => envelopes.set(record.id, record.envelope) && record);
      return { ...changeClaimed(note)(inner), ...changePutBacks(({ id }) => ({ envelope: envelopes.get(id) }))(inner) };
    },
    caught: [/\[adapter\].*the record put back for now/s, /\[client\].*attempt one higher/s],
    only: /attempt one higher|new envelope/,
  },
  {
    law: 9,
    fault: 'ignores the backoff',
    change: changePutBacks(() => ({ delay: undefined, at: undefined })),
    caught: [/\[adapter\].*the stats at the end/s, /\[client\].*the first wait/s],
    only: /attempt one higher|new envelope/,
  },
  {
    law: 11,
    fault: 'keeps only the first ten dead letters',
    change: (inner) => ({
      async send(queue, records, token) {
        const room = queue.endsWith(':dead') ? 10 - (await inner.stats(queue)).ready : records.length;
        if (room > 0) return inner.send(queue, records.slice(0, room), token);
      },
    }),
    caught: [/kept until it is purged.*"dead":60.*dead: 10/s],
    only: /kept until it is purged/,
  },
  {
    law: 13,
    fault: 'claims more than it was asked for',
    change: changeRequests(({ max }) => ({ max: max + 20 })),
    caught: [/\[adapter\].*a claim of at most 1/s, /\[client\].*claims ahead only/s],
    only: /no more than max|claims ahead only/,
  },
  {
    law: 13,
    fault: 'ignores maxBytes',
    change: changeRequests(() => ({ maxBytes: 2 ** 30 })),
    caught: [/a maxBytes of 1 to be 1, but saw 10/],
    only: /\[adapter\]/,
  },
  {
    law: 14,
    fault: 'wakes a watcher only when it starts',
    change: () => ({
      watch(_queue, wake) {
        const immediate = setImmediate(wake);
        return () => clearImmediate(immediate);
      },
    }),
    caught: [/\[adapter\].*a wake-up after a send/s, /\[client\].*start within 200 ms/s],
    only: /a send, a release|woken by a send/,
  },
  {
    law: 15,
    fault: 'leaves a timer running after close',
    change: (_inner, { clock }) => {
      clock.after(3000, () => {});
      return {};
    },
    caught: [/\[adapter\].*the timers left/s, /\[client\].*timers: 1/s],
  },
  {
    law: 16,
    fault: 'reads only the start of a namespace',
    context: ({ namespace }) => ({ namespace: namespace.slice(0, 16) }),
    caught: [/\[adapter\] namespaces share nothing/, /\[client\] queues and namespaces/],
  },
  {
    law: 16,
    fault: 'counts delayed messages as ready',
    change: (inner) => ({
      stats: (queue) => inner.stats(queue).then((stats) => ({ ...stats, ready: stats.ready + stats.delayed })),
    }),
    caught: [/\[adapter\].*ready: 4.*saw { ready: 5/s, /\[client\].*saw { ready: 6/s],
  },
  {
    law: 17,
    fault: 'forgets lapses',
    change: changeClaimed((records) => records.map((record) => ({ ...record, lapses: 0 }))),
    caught: [/\[adapter\].*the lapses to be 1, but saw 0/s, /\[client\].*beside the suspect/s],
    only: /each lapse is counted|while a suspect runs/,
  },
  {
    law: 17,
    fault: 'gives a lapsed record a new due time, which parts it from its alibis',
    change: changeClaimed((records) => records.map((record) => ({ ...record, dueAt: Date.now() }))),
    caught: [/the kills to be 5, but saw 1/],
    only: /five deaths again/,
  },
  {
    law: 18,
    fault: 'has only one priority above and one below 0',
    change: changeRecords((record) => ({ ...record, priority: Math.sign(record.priority ?? 0) })),
    caught: [/\[adapter\].*the order of the claims/s],
  },
  {
    law: 19,
    fault: 'keeps where it should replace',
    change: changeRecords((record) =>
      record.unique ? { ...record, unique: { ...record.unique, onDuplicate: 'keep' } } : record,
    ),
    caught: [/\[adapter\].*saw { status: 'existing'/s, /\[client\].*a replace to be/s],
  },
  {
    law: 20,
    fault: 'ignores groups',
    change: changeRecords((record) => ({ ...record, group: undefined })),
    caught: [/\[adapter\].*the heads/s, /\[client\].*the overlaps/s],
  },
  {
    law: 21,
    fault: 'stores a send outside its transaction',
    harness: { openConnection: async () => ({ query: async () => ({ rows: [] }), end: async () => {} }) },
    claims: ['transactions'],
    change: (inner) => ({
      capabilities: {
        ...inner.capabilities,
        transactions: { send: (_, queue, records) => inner.send(queue, records, newToken()) },
      },
    }),
    caught: [/\[adapter\].*before the commit/s, /\[client\].*while the transaction is open/s],
    only: /a send exists only/,
  },
  {
    law: 'capabilities',
    fault: 'lacks a capability that was declared',
    change: (inner) => ({ capabilities: { ...inner.capabilities, groups: false } }),
    caught: [/1 missing \[ 'groups' \]/],
  },
  {
    law: 'lookup',
    fault: 'pages by offset',
    change: changeCapability('lookup', (lookup) => ({
      async list(queue, { cursor = '0', max, state }) {
        const { records } = await lookup.list(queue, { state, max: 1000, maxBytes: 2 ** 30 });
        const end = Number(cursor) + max;
        return { records: records.slice(Number(cursor), end), next: end < records.length ? `${end}` : undefined };
      },
    })),
    caught: [/removed between pages.*\d+ missing/s],
  },
  {
    law: 'registry',
    fault: 'compares and sets in two steps',
    change: changeCapability('registry', (registry) => ({
      async swap(table, changes) {
        const read = ({ key }) => registry.read(table, [key]).then(([value]) => value);
        const made = await Promise.all(changes.map(async (change) => (await read(change)) === change.expected));
        await setTimeout(1);
        for (const change of changes.filter((_, index) => made[index])) {
          await registry.swap(table, [{ ...change, expected: await read(change) }]);
        }
        return made;
      },
    })),
    caught: [/the number of winners to be 1, but saw 4/],
  },
  {
    law: 'contract',
    fault: 'leaves a listener on its signal',
    change: (inner) => ({
      stats(queue, signal) {
        signal?.addEventListener('abort', () => {});
        return inner.stats(queue, signal);
      },
    }),
    caught: [/the listeners left to be 0, but saw 1/],
  },
];
