import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonicalJson, toJson } from '../src/message/json.ts';

const nested = (levels) => (levels === 0 ? 1 : [nested(levels - 1)]);

test('any JSON value parses back equal', () => {
  const property = fc.property(fc.jsonValue({ stringUnit: 'binary' }), (value) => {
    expect(JSON.parse(toJson(value))).toEqual(value);
  });
  fc.assert(property, { seed: 1 });
});

test('negative zero stays negative', () => {
  expect(JSON.parse(toJson({ a: [-0, 0], b: '-0' }))).toEqual({ a: [-0, 0], b: '-0' });
});

test('plain instances, toJSON and undefined fields pass', () => {
  class Order {
    id = 7;
    total() {}
  }
  const body = { order: new Order(), at: new Date(0), url: new URL('https://example.com'), note: undefined };
  expect(toJson(body)).toBe('{"order":{"id":7},"at":"1970-01-01T00:00:00.000Z","url":"https://example.com/"}');
});

class Secret {
  #value = 1;
  shown = 2;
  get value() {
    return this.#value;
  }
}

test.each([
  [{ a: [{ 'b c': new Map() }] }, 'body.a[0]["b c"] is a Map'],
  [{ a: new Error('x') }, 'body.a is an Error'],
  [{ a: /x/ }, 'body.a is a RegExp'],
  [{ a: Promise.resolve() }, 'body.a is a Promise'],
  [[1, undefined], 'body[1] is undefined'],
  [new Array(2), 'body[0] is undefined'],
  [undefined, 'body is undefined'],
  [{ a: Number.POSITIVE_INFINITY }, 'body.a is Infinity'],
  [{ a: 1n }, 'body.a is a BigInt'],
  [{ a() {} }, 'body.a is a function'],
  [{ a: Buffer.from('x') }, 'body.a is bytes'],
  [{ a: new Date(Number.NaN) }, 'body.a is an invalid Date'],
  [{ a: { toJSON: () => new Set() } }, 'body.a is a Set'],
  [{ a: new Secret() }, 'body.a is an instance of Secret'],
])('what JSON would damage is refused with its path: %#', (body, text) => {
  expect(() => toJson(body)).toThrow(expect.objectContaining({ code: 'INVALID_MESSAGE' }));
  expect(() => toJson(body)).toThrow(text);
});

test('a cycle is named where it closes', () => {
  const body = { a: {} };
  body.a.back = body;
  expect(() => toJson(body)).toThrow('body.a.back is circular');
});

test('nesting is limited to 100 levels', () => {
  expect(JSON.parse(toJson(nested(100)))).toEqual(nested(100));
  expect(() => toJson(nested(101))).toThrow(/limit of 100/);
});

test('a small value that would expand without end is refused by its size', () => {
  let body = ['x'.repeat(1000)];
  for (let level = 0; level < 60; level++) body = [body, body];
  expect(() => toJson(body)).toThrow(/16 MiB/);
});

test('the canonical form ignores the order of keys, and nothing else', () => {
  expect(canonicalJson('{"b":{"d":1,"c":[2,1]},"a":null}')).toBe('{"a":null,"b":{"c":[2,1],"d":1}}');
  expect(canonicalJson('{"__proto__":1}')).toBe('{"__proto__":1}');
});
