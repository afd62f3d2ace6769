import { isInDeadGroup, newId, summarizeDead } from '@ackord/core';
import { expect, test } from 'vitest';

const letter = (message, at = 0, type = 'job') => ({
  id: newId(at),
  type,
  failure: { reason: 'exhausted', at: new Date(at), error: { name: 'Error', message } },
});

test('a few variants of an error stay apart, many become one, and each key picks exactly its letters', async () => {
  const letters = [
    ...Array.from({ length: 50 }, (_, n) => letter(`order ${n} of ${newId(n)} is gone`, n)),
    ...['503', '503', '404'].map((status, n) => letter(`upstream said ${status}`, 0, `t${n}`)),
  ];
  const { total, groups } = await summarizeDead(letters);
  expect(total).toBe(53);
  expect(groups).toMatchObject([
    { error: 'Error: order # of # is gone', count: 50, firstAt: new Date(0), lastAt: new Date(49) },
    { error: 'Error: upstream said 503', count: 2, types: ['t0', 't1'] },
    { error: 'Error: upstream said 404', count: 1 },
  ]);
  expect(groups.map(({ key }) => letters.filter((each) => isInDeadGroup(each, key)).length)).toEqual([50, 2, 1]);
});

test('endless kinds of error are counted, not kept', async () => {
  const word = (n) => [...String(n)].map((digit) => 'ghijklmnop'[digit]).join('');
  const summary = await summarizeDead(Array.from({ length: 1500 }, (_, n) => letter(word(n))));
  expect([summary.groups.length, summary.ungrouped]).toEqual([1000, 500]);
});
