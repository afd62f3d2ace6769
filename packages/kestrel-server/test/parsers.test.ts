import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nextBinaryRequest } from '../src/protocol/binary-parser.ts';
import { Input } from '../src/protocol/input.ts';
import { Refusal } from '../src/protocol/refusal.ts';
import { TextParser } from '../src/protocol/text-parser.ts';
import { binaryRequest } from './wire.ts';

const RUNS = { seed: 22133, numRuns: 400 };
const LIMIT = 40;

const textOf = (payload) => payload?.buffer.toString('latin1', payload.start, payload.start + payload.size);

function textParser() {
  const parser = new TextParser();
  return (input) => {
    const request = parser.next(input, LIMIT);
    return request && { ...request, payload: textOf(parser.payload) };
  };
}

const binaryParser = () => (input) => {
  const request = nextBinaryRequest(input, LIMIT);
  return request && { ...request, value: textOf(request.value) };
};

/** Feeds the bytes in chunks of the given sizes, and spoils each chunk afterwards, as the next read would. */
function parse(next, bytes, sizes) {
  const input = new Input();
  const requests = [];
  try {
    for (let at = 0, turn = 0; at < bytes.length; turn++) {
      const chunk = Buffer.from(bytes.subarray(at, at + sizes[turn % sizes.length]));
      at += chunk.length;
      input.append(chunk);
      for (let request = next(input); request; request = next(input)) requests.push(request);
      input.keep();
      chunk.fill(0xee);
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    requests.push(error.kind);
  }
  return requests;
}

const chunkSizes = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1 });
const name = fc.constantFrom('q', 'qq', 'a+b', 'caf\xe9');
const payload = fc.string({
  unit: fc.constantFrom('\r', '\n', '\0', '\x80', '\xff', 'a', ' '),
  maxLength: 60,
  size: 'max',
});

const textCase = fc.oneof(
  fc.tuple(name, payload, fc.oneof(fc.constant(0), fc.integer())).map(([name, item, expiry]) => ({
    wire: Buffer.from(`set ${name} 0 ${expiry} ${item.length}\r\n${item}\r\n`, 'latin1'),
    parsed: { kind: 'set', name, expiry, payload: item.length > LIMIT ? undefined : item },
  })),
  fc.tuple(name, fc.nat(2), fc.constantFrom('\n', '\r\n')).map(([name, waitMs, ending]) => ({
    wire: Buffer.from(`GET ${name}/open/t=${waitMs}/close${ending}`, 'latin1'),
    parsed: { kind: 'get', get: { name, waitMs, read: 'open', settle: 'close' } },
  })),
  fc.array(name).map((args) => ({
    wire: Buffer.from(`dump_stats ${args.join(' ')}\r\n`, 'latin1'),
    parsed: { kind: 'other', command: 'dump_stats', args },
  })),
);

test.each(['2 \r\n', '+2\r\n', '2\n', '2 noreply\r\n', '0000000002\r\n', '2x\r\n', '-2\r\n', '\r\n', '4294967298\r\n'])(
  'a set whose line ends in %j reads the same after a like one',
  (ending) => {
    const read = (before) => parse(textParser(), Buffer.from(`${before}set q 0 0 ${ending}ab\r\n`), [100]).at(-1);
    expect(read('set q 0 0 1\r\na\r\n')).toEqual(read(''));
  },
);

const binaryCase = fc
  .record({
    opcode: fc.nat(255),
    opaque: fc.nat(),
    key: name,
    expiry: fc.option(fc.integer(), { nil: undefined }),
    value: payload,
  })
  .map((request) => ({
    wire: binaryRequest({ ...request, value: Buffer.from(request.value, 'latin1') }),
    parsed: { ...request, value: request.value.length > LIMIT ? undefined : request.value },
  }));

const protocols = [
  ['text', textParser, textCase],
  ['binary', binaryParser, binaryCase],
];

test.each(protocols)('%s requests are read back however they are divided', (_, parser, oneCase) => {
  fc.assert(
    fc.property(fc.array(fc.tuple(oneCase, fc.boolean())), chunkSizes, (picks, sizes) => {
      const cases = picks.flatMap(([each, twice]) => (twice ? [each, each] : [each]));
      const bytes = Buffer.concat(cases.map(({ wire }) => wire));
      expect(parse(parser(), bytes, sizes)).toMatchObject(cases.map(({ parsed }) => parsed));
    }),
    RUNS,
  );
});

test.each(protocols)('damaged %s input is read or refused alike however it is divided', (_, parser, oneCase) => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(10, 32, 45, 47))), { minLength: 1 });
  fc.assert(
    fc.property(fc.array(oneCase, { minLength: 1 }), damage, chunkSizes, (cases, changes, sizes) => {
      const bytes = Buffer.concat(cases.map(({ wire }) => wire));
      for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
      expect(parse(parser(), bytes, sizes)).toEqual(parse(parser(), bytes, [bytes.length]));
    }),
    RUNS,
  );
});
