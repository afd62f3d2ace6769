import { inspect } from 'node:util';
import { RefusedError, StoreError, UnavailableError } from '@ackord/core';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../../test/servers/index.ts';
import {
  batch,
  bodies,
  eventually,
  expectWorking,
  HOUR,
  inspector,
  open,
  privateRedis,
  queueOf,
  record,
} from './support.ts';
import { makeCertificate, startNode, startReplica, startSentinels } from './topologies.ts';

async function levels(url: string) {
  const findings = (await (await open(url)).diagnose?.()) ?? [];
  return Object.fromEntries(findings.map(({ check, level }) => [check, level]));
}

const asUser = (url: string) => url.replace('//', '//app:secret@');

test.each(['allkeys-lru', 'volatile-lru'])('%s is refused, even with CONFIG or INFO denied', async (policy) => {
  const { url } = await privateRedis('--maxmemory-policy', policy);
  for (const denied of ['-config', '-info']) {
    await inspector(url).acl('SETUSER', 'app', 'on', '>secret', '~*', '+@all', denied);
    const opening = open(asUser(url));
    await expect(opening).rejects.toThrow(RefusedError);
    await expect(opening).rejects.toThrow(new RegExp(`${policy}.*noeviction`));
  }
});

test('a user who may neither see the settings nor publish can work, and diagnose says what is unknown', async () => {
  const { url } = await privateRedis('--maxmemory-policy', 'allkeys-lru');
  await inspector(url).acl('SETUSER', 'app', 'on', '>secret', '~ackord:*', 'resetchannels', '+@all', '-@dangerous');
  const errors: unknown[] = [];
  const adapter = await open(asUser(url), { onError: (error) => errors.push(error) });
  adapter.watch('jobs', () => {});
  await expectWorking(adapter);
  await eventually(() => errors.map(String)).toEqual([expect.stringMatching(/only poll.*NOPERM/)]);
  expect(await levels(asUser(url))).toMatchObject({
    durability: 'warning',
    eviction: 'warning',
    'wake-ups': 'warning',
  });
});

test('a user who lacks a command that a script needs is refused before anything is written', async () => {
  const { url } = await privateRedis();
  await inspector(url).acl('SETUSER', 'app', 'on', '>secret', '~*', '+@all', '-zadd');
  await expect(open(asUser(url))).rejects.toThrow(/may not run ZADD/);
});

test('diagnose follows the settings', async () => {
  const { url } = await privateRedis();
  const admin = inspector(url);
  expect(await levels(url)).toEqual({ durability: 'ok', eviction: 'ok', replicas: 'ok', 'wake-ups': 'ok' });
  expect(await levels(`${url}?replicas=1`)).toMatchObject({ replicas: 'error' });
  await admin.config('SET', 'appendfsync', 'no');
  expect(await levels(url)).toMatchObject({ durability: 'warning' });
  const adapter = await open(url);
  await admin.config('SET', 'appendonly', 'no', 'maxmemory-policy', 'allkeys-lfu');
  expect(await adapter.diagnose?.()).toMatchObject([
    { level: 'warning', message: expect.stringContaining('no append-only file') },
    { level: 'error', message: expect.stringContaining('allkeys-lfu') },
    {},
    {},
  ]);
});

test('a wrong or missing password and a wrong database are refused, and no error has the password', async () => {
  const { port } = await privateRedis('--requirepass', 'hunter2');
  const cases = [
    [`redis://:hunter2x@127.0.0.1:${port}`, RefusedError, /WRONGPASS/],
    [`redis://127.0.0.1:${port}`, RefusedError, /NOAUTH/],
    [`redis://:hunter2@127.0.0.1:${port}/99`, RefusedError, /DB index/],
    [`redis+cluster://:hunter2x@127.0.0.1:${port}`, RefusedError, /WRONGPASS/],
    [`redis+cluster://:hunter2@127.0.0.1:${port}`, RefusedError, /cluster support disabled/],
    [`redis://:hunter2@127.0.0.1:${await freePort()}`, UnavailableError, /ECONNREFUSED/],
    [`redis+cluster://:hunter2@127.0.0.1:${await freePort()}`, UnavailableError, /could not be reached/],
    [`redis+sentinel://:hunter2@127.0.0.1:${await freePort()}/main`, UnavailableError, /sentinels are unreachable/],
  ] as const;
  for (const [url, kind, message] of cases) {
    const error = await open(url).catch((error) => error);
    expect(error.message, url).toMatch(message);
    expect(error, url).toBeInstanceOf(kind);
    expect(inspect(error, { depth: 10 })).not.toContain('hunter2');
  }
  await expectWorking(await open(`redis://:hunter2@127.0.0.1:${port}/2`));
});

test('a full server refuses sends, and can still be worked and drained', async () => {
  const { url } = await privateRedis();
  const adapter = await open(url);
  const queue = queueOf(adapter);
  const sent = batch(100, (index) => (index < 90 ? {} : { group: 'g', delay: 1 }));
  await queue.send(sent);
  await inspector(url).config('SET', 'maxmemory', '1');
  for (const fields of [{}, { delay: HOUR }]) {
    const sending = queue.send([record('refused', fields)]);
    await expect(sending).rejects.toThrow(RefusedError);
    await expect(sending).rejects.toThrow(/full.*maxmemory/);
  }

  const [first, second, ...rest] = await queue.claim({ max: 10 });
  const receipts = [first, second].map(({ receipt }) => receipt);
  expect(await queue.settle('release', rest)).toBeUndefined();
  expect(await adapter.renew('jobs', receipts, HOUR)).toBeUndefined();
  expect(await adapter.settle('jobs', [{ kind: 'putBack', receipt: first.receipt, record: first }])).toBeUndefined();
  expect(await queue.settle('release', [second])).toBeUndefined();
  expect(await queue.registry.swap({ name: 'rates' }, [{ key: 'k', expected: undefined, value: 'v' }])).toEqual([true]);
  expect(await queue.stats()).toMatchObject({ ready: 100 });
  expect(bodies(await queue.drain()).sort()).toEqual(bodies(sent).sort());
  await inspector(url).config('SET', 'maxmemory', '0');
  await expectWorking(adapter);
});

test('with replicas=1, a write counts only once a replica has it, and repeating it stores it once', async () => {
  const primary = await startNode();
  onTestFinished(primary.stop);
  const replica = await startReplica(primary);
  onTestFinished(replica.stop);
  const patient = await open(`${primary.url}?replicas=1&replicaTimeout=4000`, { namespace: 'shop' });
  await queueOf(patient).send([record('a')]);
  expect(await replica.admin.zcard('ackord:shop:{jobs}:ready')).toBe(1);

  process.kill(replica.pid, 'SIGSTOP');
  const [records, token] = [[record('b')], { sender: 'sender', sequence: 1 }];
  for (let tries = 0; tries < 2; tries++) {
    const hasty = await open({ url: primary.url, replicas: 1, replicaTimeout: 50 }, { namespace: 'shop' });
    const sending = hasty.send('jobs', records, token);
    await expect(sending).rejects.toThrow(StoreError);
    await expect(sending).rejects.toThrow(/0 of 1 Redis replicas/);
  }
  process.kill(replica.pid, 'SIGCONT');
  await patient.send('jobs', records, token);
  expect(bodies(await queueOf(patient).drain())).toEqual(['a', 'b']);
  expect(await replica.admin.exists('ackord:shop:{jobs}:data')).toBe(0);
});

test('TLS works to a server and through sentinels, and an unknown certificate is refused', async () => {
  const tls = await makeCertificate();
  onTestFinished(tls.remove);
  const { url, primary, stop } = await startSentinels({ replicas: 0, tls });
  onTestFinished(stop);
  const direct = `rediss://localhost:${primary.port}?family=4`;
  await expect(open(direct)).rejects.toThrow(/self.signed certificate/);
  await primary.admin.config('SET', 'tls-auth-clients', 'yes');
  const files = new URLSearchParams({ ca: tls.cert, cert: tls.cert, key: tls.key });
  await expectWorking(await open(`${direct}&${files}`));
  await expectWorking(await open(`${url}?tls=true&${files}`));
});
