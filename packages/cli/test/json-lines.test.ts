import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseExactly, readJsonLines } from '../src/json-lines.ts';

async function read(chunks) {
  const lines = [];
  for await (const some of readJsonLines(chunks)) lines.push(...some);
  return lines;
}

test('a file reads the same however it is saved and however it is cut into chunks', async () => {
  const values = fc.array(fc.oneof(fc.string({ unit: 'binary' }), fc.integer(), fc.constant({ a: [null] })));
  const endings = fc.constantFrom('\n', '\r\n', ' \r\n\r\n', '\n\t\n');
  const property = fc.asyncProperty(
    values,
    endings,
    fc.boolean(),
    fc.integer({ min: 1, max: 9 }),
    async (all, end, bom, size) => {
      const bytes = Buffer.from((bom ? '\uFEFF' : '') + all.map((value) => JSON.stringify(value)).join(end));
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
        bytes.subarray(n * size, (n + 1) * size),
      );
      expect((await read(chunks)).map(({ value, error }) => error ?? value)).toEqual(all);
    },
  );
  await fc.assert(property, { seed: 1 });
});

test('bytes that are not UTF-8 are an error on their line, and end the reading', async () => {
  expect(await read([Buffer.from('1\n\n"caf\xe9"\n2\n', 'latin1')])).toMatchObject([
    { number: 1, value: 1 },
    { number: 3, error: { message: expect.stringContaining('UTF-8') } },
  ]);
});

test('a line without end is refused before it fills the memory', async () => {
  const chunk = Buffer.alloc(2 ** 20, 'x');
  const endless = { [Symbol.iterator]: () => ({ next: () => ({ value: chunk }) }) };
  expect(await read(endless)).toMatchObject([{ number: 1, error: { code: 'LIMIT' } }]);
});

test.each(['9007199254740993', '{"a":[-12345678901234567891]}', '["\\"",9007199254740993.0]', '9'.repeat(400)])(
  'an integer that would be rounded is refused: %#',
  (text) => expect(() => parseExactly(text)).toThrow(/would be rounded/),
);

test.each(['9007199254740991', '9007199254740992', '"9007199254740993"', '0.12345678901234567891', '1e300'])(
  '%s passes',
  (text) => expect(parseExactly(text)).toEqual(JSON.parse(text)),
);
