import { defineMessage, untyped } from '@ackord/core';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort, startPostgres } from '../../../test/servers/index.ts';
import { ackord, fail, start, useBackends } from './support.ts';

const { open, file } = useBackends();
const Email = defineMessage('email');
const bodies = async (client, queue) => (await client.queue(queue).peek({ limit: 100 })).map(({ body }) => body);

describe.each(['redis', 'postgres', 'kestrel'])('on %s', (backend) => {
  test('send, stats, peek, purge and doctor', async () => {
    const { client, run, json } = await open(backend);
    const lines = file('saved.jsonl', '\uFEFF{"to":"é"}\r\n\r\n[2]\r\n');
    expect(await json('send', 'q', '--file', lines, '--type', 'email', '--header', 'a=b=c')).toEqual({ sent: 2 });
    await client.producer('q').send(untyped(3), { delay: '1h' });
    const [stats, doctor] = await Promise.all([json('stats'), json('doctor')]);
    expect(stats).toMatchObject({ q: { ready: 2, delayed: 1, active: 0, dead: 0 } });
    expect(doctor).toMatchObject({ backend, capabilities: client.capabilities });
    expect(doctor.findings[0]).toMatchObject({ check: 'connection', level: 'ok' });
    expect(await json('peek', 'q')).toMatchObject([
      { type: 'email', body: { to: 'é' }, headers: { a: 'b=c' } },
      { body: [2] },
    ]);
    expect(await run(['purge', 'q'], 'y\n')).toMatchObject({ code: 0, stdout: 'Deleted 3 messages from q\n' });
  });

  test('dead groups by error, and redrive takes just the chosen', async () => {
    const { client, json } = await open(backend);
    const messages = [Email(1), Email.extend('welcome')(2), untyped(3), Email(4)];
    await fail(client, 'q', messages, ({ body }) => Promise.reject(new Error(body < 4 ? 'refused' : 'full')));
    expect(await json('dead', 'q')).toMatchObject({
      total: 4,
      groups: [
        { error: 'Error: refused', count: 3 },
        { error: 'Error: full', count: 1 },
      ],
    });
    expect(await json('redrive', 'q', '--error', 'refused', '--dry-run')).toMatchObject({ total: 3, redriven: 0 });
    expect(await json('redrive', 'q', '--error', 'refused', '--type', 'email')).toEqual({ redriven: 2 });
    expect(await bodies(client, 'q')).toEqual([1, 2]);
  });
});

test('a bad line is named, with the lines that were stored, and --from-line goes on from there', async () => {
  const { client, run } = await open('redis');
  const result = await run(['send', 'q'], '1\n\n2\n9007199254740993\n5\n');
  expect(result).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Line 4: .*rounded.*\nStored lines 1 to 3 \(2 messages\)/),
  });
  await run(['send', 'q', '--from-line', '5'], '1\n\n2\nbad\n5\n');
  expect(await bodies(client, 'q')).toEqual([1, 2, 5]);
});

test('a line that parses but cannot be sent fails alone, and the lines around it are accounted for', async () => {
  const { run } = await open('redis');
  const { stdout } = await run(['send', 'q', '--json'], '1\n1e999\n3\n');
  expect(JSON.parse(stdout)).toMatchObject({
    sent: 2,
    line: 2,
    stored: [
      [1, 1],
      [3, 3],
    ],
  });
});

test('lines from a pipe are sent as they come', async () => {
  const { client, url } = await open('redis');
  const { child, ended } = start(['send', 'q', '--delay', '1ms'], { url, input: null });
  child.stdin.write('"now"\n');
  for await (const { message } of client.receive('q')) {
    expect(message.body).toBe('now');
    break;
  }
  child.stdin.end();
  expect(await ended).toMatchObject({ code: 0, stdout: 'Sent 1 message to q\n' });
});

test("a message's text cannot steer the terminal, and one letter is redriven by its id", async () => {
  const { client, run } = await open('redis');
  await fail(client, 'q', [untyped('\x9b2J'), untyped(2)], () => Promise.reject(new Error('\x1b[2J\nforged')));
  const shown = await Promise.all([run(['dead', 'q']), run(['peek', 'q', '--state', 'dead'])]);
  for (const { stdout } of shown) expect(stdout).toContain('\\u001b[2J\\nforged');
  expect(shown[1].stdout).toContain('"\\u009b2J"');
  await run(['redrive', 'q', '--id', shown[1].stdout.match(/^\S{36}/gm)[1]]);
  expect(await bodies(client, 'q')).toEqual([2]);
});

test('purge deletes nothing without a yes, and pause shows in a watch until it is resumed', async () => {
  const { client, run, url } = await open('redis');
  await client.producer('q').send(untyped(1));
  const [purge] = await Promise.all([run(['purge', 'q']), run(['pause', 'q'])]);
  expect(purge).toMatchObject({ code: 1, stderr: expect.stringContaining('Delete 1 message from q') });
  const watch = start(['stats', '--watch'], { url });
  await watch.prints('q \\(paused\\) +1 ');
  await run(['resume', 'q']);
  await watch.prints('\nq +1 ');
  watch.child.kill('SIGINT');
  expect((await watch.ended).code).toBe(0);
});

test('migrate prints SQL without connecting, and creates the schema when it does connect', async () => {
  const { json } = await open('postgres');
  const url = `postgres://127.0.0.1:${await freePort()}/db?schema=jobs`;
  const [printed, migrated] = await Promise.all([ackord(['migrate', '--print'], { url }), json('migrate')]);
  expect(printed.stdout).toMatch(/'jobs'.*create schema/s);
  expect(migrated).toEqual({ backend: 'postgres', migrated: true });
});

test.each([
  ['on', 0, /durability +ok/],
  ['off', 1, /durability +error.*fsync/],
])('doctor on PostgreSQL with fsync %s exits with %i', async (fsync, code, text) => {
  const server = await startPostgres({ args: ['-c', `fsync=${fsync}`] });
  onTestFinished(() => server.stop());
  expect(await ackord(['doctor', '--url', server.url])).toMatchObject({ code, stdout: expect.stringMatching(text) });
});

test('doctor fails on a store that is down, and shows no password', async () => {
  const result = await ackord(['doctor', '--url', `redis://:hunter2@127.0.0.1:${await freePort()}`]);
  expect(result).toMatchObject({ code: 1, stdout: expect.stringMatching(/connection +error/) });
  expect(JSON.stringify(result)).not.toContain('hunter2');
});

test.each([
  [['stats'], /--url, or set ACKORD_URL/],
  [['stast'], /Did you mean stats/],
  [['send', 'q', '1', '--delay', '120'], /with a unit/],
  [['send', 'q', '--file', 'missing.jsonl'], /Cannot read missing.jsonl/],
  [['--url', 'memory://', 'redrive', 'q', '--error', ''], /--error is empty/],
])('wrong usage exits with 2 and says why: %j', async (args, text) => {
  expect(await ackord(args)).toMatchObject({ code: 2, stderr: expect.stringMatching(text) });
});
