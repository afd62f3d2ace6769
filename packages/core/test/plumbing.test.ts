import { inspect } from 'node:util';
import { connect, hidePasswords, joinRecord, newId, parseDuration, splitRecord } from '@ackord/core';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { resolveUrl } from '../src/adapter/schemes.ts';
import { defaultBackoff } from '../src/consumer/settings.ts';
import { storeKeyOf } from '../src/names.ts';

test.each([
  [5, 5],
  [0.2, 1],
  ['250ms', 250],
  ['1.1s', 1100],
  ['.5m', 30_000],
  ['2h', 7_200_000],
  ['400d', 34_560_000_000],
])('the duration %s is %i ms', (duration, ms) => {
  expect(parseDuration(duration)).toBe(ms);
});

test.each(['120', '5 s', '-1s', 's', '1w', -1, Number.NaN, Number.POSITIVE_INFINITY, null])(
  '%s is no duration',
  (bad) => {
    expect(() => parseDuration(bad, 'delay')).toThrow(/^delay must be/);
  },
);

test('ids are version 7 UUIDs that carry their time and sort in the order they were made', () => {
  const ids = Array.from({ length: 20_000 }, (_, index) => newId(0x0190_0000_0000 + (index >> 13)));
  expect(ids.filter((id) => !/^01900000-000[0-2]-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(id))).toEqual([]);
  expect([...new Set(ids)].sort()).toEqual(ids);
});

test('the default backoff doubles from a second, and never passes an hour', () => {
  for (const [attempt, ms] of [
    [1, 1000],
    [2, 2000],
    [3, 4000],
  ]) {
    expect(Math.abs(defaultBackoff(attempt) / ms - 1)).toBeLessThanOrEqual(0.15);
  }
  for (const attempt of [13, 20, 5000]) expect(defaultBackoff(attempt)).toSatisfy((ms) => ms > 3e6 && ms <= 3.6e6);
});

test('different texts give different store keys, all in the alphabet of the contract', () => {
  const texts = ['a', 'a b', '\0', '\ud83d', '\ud83e', '\ufffd', '"\\ud83d"', storeKeyOf('a b'), 'x'.repeat(1000)];
  const keys = texts.map(storeKeyOf);
  expect(new Set(keys).size).toBe(texts.length);
  expect(keys.filter((key) => !/^[\w.:#-]{1,256}$/.test(key))).toEqual([]);
});

test('a joined record splits back, and any other bytes are kept whole', () => {
  const record = { id: newId(0), envelope: '[1,null,0]', body: '"é"' };
  expect(splitRecord(Buffer.from(joinRecord(record)))).toEqual(record);
  const property = fc.property(fc.uint8Array(), (bytes) => {
    const buffer = Buffer.from(bytes);
    expect(splitRecord(buffer)).toMatchObject({ envelope: '', body: buffer.toString('base64') });
  });
  fc.assert(property, { seed: 1 });
});

test('the namespace is taken out of a URL, and the rest is left as it was', () => {
  expect(resolveUrl('kestrel://a:1,b:2?x=%20&namespace=shop&y')).toMatchObject({
    url: 'kestrel://a:1,b:2?x=%20&y',
    namespace: 'shop',
  });
});

test.each([
  ['redis://:p@ss/w@host:1/0', 'redis://:***@host:1/0'],
  ['at postgres://u:secret@h/db?sslpassword=abc&x=1.', 'at postgres://u:***@h/db?sslpassword=***&x=1.'],
  ['redis://localhost:6379', 'redis://localhost:6379'],
])('passwords are hidden in %s', (text, hidden) => {
  expect(hidePasswords(text)).toBe(hidden);
});

test.each([
  ['redsi://:hunter2@localhost', /Did you mean "redis:"/],
  ['//user:hunter2@localhost', /must start with a scheme/],
  ['memory://?namespace=a b', /namespace must be/],
  [{ url: 'memory://?namespace=a', namespace: 'b' }, /namespace 'a'.*'b'/],
  [{ url: 'memory://', requires: [] }, /Did you mean "require"/],
  [{ url: 'memory://', require: ['transactions'] }, /"transactions" capability/],
  [{ adapter: () => ({}) }, /lacks send, claim/],
  [undefined, /set ACKORD_URL/],
])('connect explains the mistake in %j', async (target, text) => {
  vi.stubEnv('ACKORD_URL', '');
  const error = await connect(target).catch((error) => error);
  expect(error.message).toMatch(text);
  expect(inspect(error)).not.toContain('hunter2');
});
