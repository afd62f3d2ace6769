import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { crashImage, fixture, journalFiles, numbered, start, tempFolder } from './harness.ts';
import { adds, int32, itemBlock, record } from './wire.ts';

function folderOf(files) {
  const data = tempFolder();
  for (const [name, bytes] of Object.entries(files)) fs.writeFileSync(join(data, name), bytes);
  return data;
}

async function recovered(data) {
  const server = await start({ data });
  const items = await (await server.client()).drain('q');
  await server.stop();
  return items;
}

describe('formats', () => {
  test.each([{}, { maxMemorySize: 1 }])("Kestrel's own spool opens (%j)", async (defaults) => {
    const client = await (await start({ data: crashImage(fixture('kestrel-spool')), defaults })).client();
    const expected = JSON.parse(fs.readFileSync(fixture('kestrel-spool.json'), 'utf8'));
    for (const [name, items] of Object.entries(expected)) expect(await client.drain(name)).toEqual(items);
    await client.set('orders', 'new');
    expect(await client.get('orders+audit')).toBe('new');
  });

  test('a folder of format 1 opens', async () => {
    const client = await (await start({ data: crashImage(fixture('format-1')) })).client();
    expect(await client.ask('status')).toBe('WRITEAVOID');
    expect(await client.drain('q')).toEqual(['held', ...numbered(8, 0, 16)]);
  });

  test('a newer format is refused by name', async () => {
    const data = crashImage(fixture('format-1'));
    fs.writeFileSync(join(data, '.ackord/format'), '2\n');
    await expect(start({ data })).rejects.toMatchObject({
      name: 'FormatError',
      message: expect.stringContaining('format 2'),
    });
  });

  test('records are written as Kestrel writes them', async () => {
    const server = await start();
    const client = await server.client();
    await client.set('q', 'a');
    for (const options of ['open', 'abort', 'open', 'close']) await client.get(`q/${options}`);
    const hex = fs.readFileSync(join(server.data, 'q')).toString('hex');
    expect(hex).toMatch(/^0211000000.{12}0{20}610901000000050100000009020000000602000000$/);
  });

  test("the records of Kestrel's older releases replay", async () => {
    const oldAdd = (item, expiry) => record(0, int32(4 + item.length), int32(expiry), Buffer.from(item));
    const q = Buffer.concat([
      oldAdd('confirmed', 0),
      oldAdd('continued', 0),
      oldAdd('open', 0),
      oldAdd('expired', 1),
      record(4, int32(40)),
      record(3),
      record(6, int32(41)),
      record(3),
      record(7, int32(7), itemBlock('with id')),
      record(8, int32(42), itemBlock('continuation')),
      record(3),
    ]);
    expect(await recovered(folderOf({ q }))).toEqual(['open', 'with id', 'continuation']);
  });

  test('a pack replaces the files up to its stamp, and a temporary file is dropped', async () => {
    const data = folderOf({
      'q.8': adds('replaced'),
      'q.9': adds('replaced'),
      'q.9.pack': adds('packed'),
      'q.10': adds('rotated'),
      'q~~11': adds('temporary'),
      q: adds('current'),
    });
    expect(await recovered(data)).toEqual(['packed', 'rotated', 'current']);
    expect(journalFiles(data).sort()).toEqual(['q', 'q.10', 'q.9']);
  });
});

describe('a torn tail', () => {
  test('is cut and reported, wherever the write stopped, and the journal carries on', async () => {
    const last = adds('torn');
    const data = folderOf(
      Object.fromEntries(
        numbered(last.length - 1).map((name, index) => [name, Buffer.concat([adds('a'), last.subarray(0, index + 1)])]),
      ),
    );
    const server = await start({ data });
    expect(server.logs).toHaveLength(last.length - 1);
    for (const line of server.logs)
      expect(line).toMatch(/^Cut a torn tail of \d+ bytes from .* at byte 22\. A copy is in /);
    const client = await server.client();
    for (const name of journalFiles(data)) await client.set(name, 'b');
    const again = await (await start({ data: crashImage(data) })).client();
    for (const name of journalFiles(data)) expect(await again.drain(name)).toEqual(['a', 'b']);
  });

  test.each([
    ['zeros', Buffer.alloc(4096)],
    ['half a confirm', Buffer.from([6, 1])],
    ['an item that itself holds records', adds(adds('x', 'y', 'z').toString('latin1')).subarray(0, -3)],
  ])('of %s is cut, and a copy kept', async (_, tail) => {
    const server = await start({ data: folderOf({ q: Buffer.concat([adds('a'), tail]) }) });
    expect(await (await server.client()).drain('q')).toEqual(['a']);
    expect(fs.readFileSync(server.logs[0].split('A copy is in ')[1])).toEqual(tail);
  });
});

describe('damage elsewhere stops the start and changes nothing', () => {
  const changed = (bytes, at, byte) => Buffer.from(bytes).fill(byte, at, at + 1);
  const three = adds('a', 'b', 'c');

  test.each([
    ['an unknown opcode', { q: changed(three, 22, 0x7f) }, 'q', 22],
    ['an unknown opcode in the last add', { q: changed(three, 44, 0x7f) }, 'q', 44],
    ['a length that runs past the end', { q: changed(three, 25, 0x10) }, 'q', 22],
    ['a length that swallows the next opcode', { q: changed(three, 23, 18) }, 'q', 45],
    ['a negative length', { q: changed(three, 26, 0xff) }, 'q', 22],
    ['a hole of zeros', { q: Buffer.from(three).fill(0, 22, 44) }, 'q', 22],
    ['a rotated file cut short', { 'q.1': three.subarray(0, -1), q: three }, 'q.1', 44],
    ['a file that is no journal', { LICENSE: Buffer.from('Permission is granted') }, 'LICENSE', 0],
  ])('%s', async (_, files, file, offset) => {
    const data = folderOf(files);
    await expect(start({ data })).rejects.toMatchObject({
      name: 'JournalDamagedError',
      path: join(data, file),
      offset,
    });
    for (const [name, bytes] of Object.entries(files)) expect(fs.readFileSync(join(data, name))).toEqual(bytes);
  });

  test('no change to one byte of framing gets the records after it cut', async () => {
    const items = numbered(4, 30);
    const framing = fc.tuple(fc.nat(2), fc.nat(4)).map(([index, byte]) => index * 51 + byte);
    await fc.assert(
      fc.asyncProperty(framing, fc.nat(255), async (at, byte) => {
        const q = changed(adds(...items), at, byte);
        const data = folderOf({ q });
        await start({ data }).then(
          (server) => server.stop(),
          (error) => expect(error.name).toBe('JournalDamagedError'),
        );
        expect(fs.readFileSync(join(data, 'q')).subarray(0, q.length)).toEqual(q);
      }),
      { seed: 22133, numRuns: 80 },
    );
  });
});
