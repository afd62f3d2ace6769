import { expect, inject, test } from 'vitest';
import { startProxy } from './proxy.ts';
import { randomName, record, session, storeOf, until, withParameters } from './support.ts';

const url = inject('postgresUrl');

/** A bare adapter never polls for claims, so all that `woken` gains comes by a wake-up. */
async function watcherAt(source) {
  const store = await storeOf(source);
  const woken = { count: 0 };
  store.adapter.watch('q', () => woken.count++);
  await until(() => expect(woken.count).toBe(1));
  const wakesFor = async (action) => {
    const before = woken.count;
    await action();
    await until(() => expect(woken.count).toBeGreaterThan(before));
  };
  return { ...store, woken, wakesFor, sender: await storeOf(url, { namespace: store.namespace }) };
}

test('a listener that has gone silent is noticed, reported and replaced', async () => {
  const listeners = new Set();
  const proxy = await startProxy(url, (text, link) => text.includes('listen ') && listeners.add(link));
  const { wakesFor, sender, errors } = await watcherAt(proxy.url);
  await wakesFor(() => {
    for (const link of listeners) link.silent = true;
  });
  expect(listeners.size).toBe(2);
  expect(errors).toMatchObject([{ message: expect.stringContaining('went silent') }]);
  await wakesFor(() => sender.send(record(1)));
});

test('a listener whose session is ended is replaced', async () => {
  const name = randomName();
  const { wakesFor, sender } = await watcherAt(withParameters(url, { application_name: name }));
  const admin = await session(url);
  await wakesFor(() =>
    admin.query('select pg_terminate_backend(pid) from pg_stat_activity where application_name = $1', [name]),
  );
  await wakesFor(() => sender.send(record(1)));
});

test('behind a pooler nothing listens or is prepared, and sends and commits still wake', async () => {
  let requests = '';
  const proxy = await startProxy(url, (text) => {
    requests += text;
  });
  const { wakesFor, sender, namespace, claim } = await watcherAt(withParameters(proxy.url, { pgbouncer: 'true' }));
  const app = await session(url);
  await app.query('begin');
  await app.query("select ackord.send('q', '1', namespace => $1)", [namespace]);
  await wakesFor(() => sender.send(record(2)));
  await wakesFor(() => app.query('commit'));
  expect(await claim()).toHaveLength(2);
  expect(requests).not.toMatch(/listen |Pi?.{4}ackord_/s);
});

test('a stream of sends shares its notifications, and the last send is never left without one', async () => {
  const { woken, sender, claim, adapter } = await watcherAt(url);
  let claimed = 0;
  adapter.watch('q', () => {
    claim(1000).then(
      ({ length }) => {
        claimed += length;
      },
      () => {},
    );
  });
  const token = () => ({ sender: crypto.randomUUID(), sequence: 1 });
  await Promise.all(Array.from({ length: 300 }, (_, n) => sender.adapter.send('q', [record(n)], token())));
  await until(() => expect(claimed).toBe(300));
  expect(woken.count).toBeLessThan(200);
});

test('a sender that closes at once still wakes the others', async () => {
  const { wakesFor, sender } = await watcherAt(url);
  await wakesFor(async () => {
    await sender.send(record(1, { group: 'g' }));
    await sender.adapter.close();
  });
});

test('a transaction notifies at its commit, though an earlier one is still open', async () => {
  const { wakesFor, sender, woken } = await watcherAt(url);
  const [slow, quick] = [await session(url), await session(url)];
  await slow.query('begin');
  await sender.sendWithin(slow, record('slow'));
  await quick.query('begin');
  await sender.sendWithin(quick, record('quick'));
  expect(woken.count).toBe(1);
  await wakesFor(() => quick.query('commit'));
});

test('of transactions that commit together, one notifies and the rest do not wait for it', async () => {
  const { sender, namespace } = await watcherAt(url);
  const [listener, first, second] = [await session(url), await session(url), await session(url)];
  const channel = await listener.value("select 'ackord_' || left(encode(sha256($1), 'hex'), 32)", [
    `ackord/${namespace}`,
  ]);
  const heard = [];
  listener.on('notification', ({ processId }) => heard.push(processId));
  await listener.query(`listen ${channel}`);

  // Running its deferred triggers now leaves the first where it would be in the middle of its commit.
  await first.query('begin');
  await sender.sendWithin(first, record(1));
  await first.query('set constraints all immediate');
  await second.query('begin');
  await sender.sendWithin(second, record(2));
  await second.query('commit');
  await first.query('commit');
  await until(() => expect(heard).toEqual([first.processID]));
});
