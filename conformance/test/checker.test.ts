import { expect, test } from 'vitest';
import { checkHistory } from '../src/index.ts';

const LEASED = { sendTokens: true, holdsEndOnClose: false };
const KESTREL = { sendTokens: false, holdsEndOnClose: true };

const send = (fields = {}) => ({ calledAt: 0, answeredAt: 5, fate: 'stored', ...fields });
/** A run of 10 ms whose outcome the store confirmed, unless `fields` say otherwise. */
const run = (n, startedAt, fields = {}) => {
  return { n, attempt: 1, worker: 'a', startedAt, endedAt: startedAt + 10, confirmedAt: startedAt + 12, ...fields };
};
const unconfirmed = { confirmedAt: undefined };
const onB = { worker: 'b' };
const fault = (kind, target, from, to = from + 1) => ({ kind, target, from, to });

function check({ sends = [send()], promises = LEASED, ...parts }) {
  const numbered = sends.map((each, n) => ({ n, ...each }));
  const history = { sends: numbered, runs: [], faults: [], dead: [], left: 0, lease: 1000, backoff: 100, ...parts };
  return checkHistory(history, promises);
}

const group = [send({ group: 'g' }), send({ group: 'g' })];
const startedAfterCut = [run(0, 50, onB), run(0, 90, { ...unconfirmed, lostAt: 130 })];
const overlapping = [run(0, 10, { endedAt: 3000, ...unconfirmed }), run(0, 1500, onB)];

test.each([
  ['lost', 'a stored message that never ran', {}],
  [
    'lost',
    'a message whose only run was killed',
    { runs: [run(0, 10, { endedAt: undefined, lostAt: 20, ...unconfirmed })], faults: [fault('kill', 'a', 20)] },
  ],
  ['lost', 'a retry that never came', { sends: [send({ fails: 1 })], runs: [run(0, 10)] }],
  ['lost', 'a missing dead letter', { sends: [send({ doomed: true })], runs: [run(0, 10)] }],
  ['stranded', 'a message that stays held', { runs: [run(0, 10)], left: 1 }],
  ['wrongly dead', 'a sound message among the dead', { dead: [0] }],
  ['early', 'a delay cut short', { sends: [send({ delay: 500 })], runs: [run(0, 490)] }],
  ['early', 'a backoff cut short', { sends: [send({ fails: 1 })], runs: [run(0, 10), run(0, 60, { attempt: 2 })] }],
  ['attempt spent', 'an attempt used up by a fault', { runs: [run(0, 10), run(0, 500, { attempt: 2 })] }],
  ['never stored', 'a refused message that ran', { sends: [send({ fate: 'refused' })], runs: [run(0, 10)] }],
  [
    'two holders',
    'a holder that a stall kept from being told',
    { runs: overlapping, faults: [fault('stall', 'a', 100, 2500)] },
  ],
  ['out of order', 'a group in reverse', { sends: group, runs: [run(1, 10), run(0, 50)] }],
  ['out of order', 'a group that overlaps', { sends: group, runs: [run(0, 10), run(1, 15, onB)] }],
  [
    'out of order',
    'a group that passes a retry',
    {
      sends: [send({ group: 'g', fails: 1 }), send({ group: 'g' })],
      runs: [run(0, 10), run(1, 50), run(0, 200, { attempt: 2 })],
    },
  ],
  [
    'out of order',
    'a send that was overtaken',
    { sends: [send(), send()], runs: [run(1, 10), run(0, 50)], serial: true },
  ],
  ['unexplained duplicate', 'a second run with no fault', { runs: [run(0, 10, unconfirmed), run(0, 1500)] }],
  [
    'unexplained duplicate',
    'a second run after a confirmed ack',
    { runs: [run(0, 10), run(0, 1500)], faults: [fault('kill', 'store', 15)] },
  ],
  [
    'unexplained duplicate',
    "a second run after another worker's fault",
    { runs: [run(0, 10, unconfirmed), run(0, 1500)], faults: [fault('kill', 'b', 15)] },
  ],
  [
    'unexplained duplicate',
    'a second run long after a fault',
    { runs: [run(0, 5000, unconfirmed), run(0, 6500)], faults: [fault('cut', 'a', 15)] },
  ],
  [
    'unexplained duplicate',
    'a send stored twice in spite of its token',
    { runs: [run(0, 10), run(0, 50)], faults: [fault('dropped reply', 'producer', 2)] },
  ],
  [
    'unexplained duplicate',
    'a copy with no token and no fault during its send',
    { runs: [run(0, 10), run(0, 50)], faults: [fault('cut', 'producer', 8)], promises: KESTREL },
  ],
  [
    'unexplained duplicate',
    'a start just after a cut, where holds outlive their connections',
    { runs: startedAfterCut, faults: [fault('cut', 'a', 40)] },
  ],
  [
    'unexplained duplicate',
    'a start just after a cut, whose outcome the store took as well',
    { runs: [run(0, 50, onB), run(0, 90)], faults: [fault('cut', 'a', 40)], promises: KESTREL },
  ],
  [
    'unexplained duplicate',
    'two dead letters of one run',
    { sends: [send({ doomed: true })], runs: [run(0, 10)], dead: [0, 0] },
  ],
])('%s: %s', (kind, _, history) => {
  expect([...new Set(check(history).violations.map((violation) => violation.kind))]).toEqual([kind]);
});

test.each([
  ['an ack that a cut swallowed', fault('cut', 'a', 21), { runs: [run(0, 10, unconfirmed), run(0, 1500, onB)] }],
  [
    'a holder that was told in time',
    fault('stall', 'a', 100, 2500),
    { runs: [{ ...overlapping[0], lostAt: 1000 }, overlapping[1]] },
  ],
  ['a holder that was frozen', fault('freeze', 'a', 100, 2500), { runs: overlapping }],
  ['a hold that ended with its connection', fault('cut', 'a', 100), { runs: overlapping, promises: KESTREL }],
  [
    'a worker that was frozen just before its handler',
    fault('freeze', 'a', 10, 2500),
    { runs: [run(0, 1500, onB), run(0, 2501, unconfirmed)] },
  ],
  [
    'a message that was read just before its connection was cut, and started just after',
    fault('cut', 'a', 40),
    { runs: startedAfterCut, promises: KESTREL },
  ],
  [
    'a send with no token that was repeated',
    fault('dropped reply', 'producer', 2),
    { runs: [run(0, 10), run(0, 12, onB)], promises: KESTREL },
  ],
  [
    'a delayed message that was killed between two queues',
    fault('kill', 'c', 300),
    { sends: [send({ delay: 500 })], runs: [run(0, 600), run(0, 700)], promises: KESTREL },
  ],
])('a duplicate is tied to its fault: %s', (_, cause, history) => {
  const faults = [fault('cut', 'bystander', 9000), cause];
  expect(check({ ...history, faults })).toEqual({ violations: [], duplicates: [{ n: 0, fault: cause }] });
});

test('a send of unknown fate may run or not', () => {
  const sends = [send({ fate: 'unknown' }), send({ fate: 'unknown' }), send({ fate: 'refused' })];
  expect(check({ sends, runs: [run(0, 10)] })).toEqual({ violations: [], duplicates: [] });
});
