import fs from 'node:fs';
import { setTimeout as realTimer } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { crashImage, freezeTime, setOf, settle, spyOn, start, until } from './harness.ts';

async function withItems(items) {
  freezeTime();
  const server = await start();
  const probe = await server.client();
  await probe.setAll('q', items);
  const pass = async (ms) => {
    vi.advanceTimersByTime(ms);
    await settle(probe);
  };
  return { server, probe, pass, holder: await server.client() };
}

const open = (client, options = '/lease=1000') => client.send(`get q/open${options}\r\n`).value();

test('any request is life, and silence ends the connection', async () => {
  const { holder, probe, pass } = await withItems(['a']);
  expect(await open(holder)).toEqual({ item: 'a', flags: 0 });
  for (let ping = 0; ping < 5; ping++) {
    await pass(900);
    expect(await holder.ask('version')).toContain('ackord');
  }
  await pass(999);
  expect(holder.isClosed).toBe(false);
  await pass(1);
  await holder.closed;
  expect(await open(probe)).toEqual({ item: 'a', flags: 1 });
});

test('a closed connection is a lapse, an abort is not, and only a leased read is told', async () => {
  const { server, holder } = await withItems(['a']);
  await open(holder);
  await holder.end();
  const unleased = await server.client();
  expect((await open(unleased, '')).flags).toBe(0);
  await unleased.end();
  const last = await server.client();
  expect((await open(last)).flags).toBe(2);
  await last.get('q/abort');
  expect((await open(last)).flags).toBe(2);
});

test('with /proof, a third lapse counts only if the connection was heard from after its open', async () => {
  const { server } = await withItems(['a']);
  const lapses = [];
  for (const isHeard of [false, false, false, false, true, false]) {
    const holder = await server.client();
    lapses.push((await open(holder, '/lease=1000/proof')).flags);
    if (isHeard) await holder.ask('version');
    await holder.end();
  }
  expect(lapses).toEqual([0, 1, 2, 2, 2, 3]);
});

test('a connection that holds nothing may be silent, and a wait does not count against the next item', async () => {
  const { holder, probe, pass } = await withItems(['a']);
  await open(holder);
  const next = holder.get('q/close/open/lease=1000/t=60000');
  await settle(probe);
  await pass(10_000);
  await probe.set('q', 'b');
  expect(await next).toBe('b');
  await pass(900);
  await holder.get('q/close');
  await pass(10_000);
  expect(holder.isClosed).toBe(false);
});

test('any get changes the length', async () => {
  const { holder, pass } = await withItems(['a']);
  await open(holder);
  await holder.get('other/close/lease=5000');
  await pass(4000);
  expect(await holder.get('other/close/lease=100')).toBeUndefined();
  await pass(100);
  expect(holder.isClosed).toBe(true);
});

test('a stall of the server does not drop a connection whose bytes are waiting', async () => {
  const { holder, pass } = await withItems(['a']);
  await open(holder);
  // Timers run just before sockets are polled.
  await realTimer(1);
  const ping = holder.ask('version');
  await pass(5000);
  await ping;
  expect(await holder.stats('q')).toMatchObject({ items: 0, open_transactions: 1 });
});

test('nor does a slow fsync that the connection is waiting for', async () => {
  const { holder, pass } = await withItems(['a']);
  await open(holder);
  const sync = spyOn(fs, 'fdatasync').mockImplementationOnce(() => {});
  holder.send(setOf('other', 'b'));
  await until(() => sync.mock.calls.length > 0);
  await pass(5000);
  sync.mock.calls[0][1](null);
  expect(await holder.line()).toBe('STORED');
});

test('leased items regain their order however they return, also after a crash', async () => {
  const { server, probe } = await withItems(['a', 'b', 'c', 'd', 'e']);
  const holders = [];
  for (let count = 0; count < 4; count++) {
    holders.push(await server.client());
    await open(holders.at(-1));
  }
  await holders[1].end();
  await holders[0].get('q/abort');
  await holders[3].end();
  await holders[2].get('q/abort');
  expect(await probe.stats('q')).toMatchObject({ items: 5, bytes: 5, open_transactions: 0 });
  expect(await probe.get('q')).toBe('a');
  const again = await (await start({ data: crashImage(server.data) })).client();
  expect(await probe.drain('q')).toEqual(['b', 'c', 'd', 'e']);
  expect(await again.drain('q')).toEqual(['b', 'c', 'd', 'e']);
});
