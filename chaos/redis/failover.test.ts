import { connect, untyped } from '@ackord/core';
import { expect, onTestFinished, test } from 'vitest';
import { redis } from '../../packages/adapter-redis/src/index.ts';
import { idOf, type Node, startCluster, startSentinels, until } from '../../packages/adapter-redis/test/topologies.ts';

const TIMEOUT = 180_000;
/** On a cluster of three, these fall on every primary. */
const QUEUES = ['a', 'b', 'c'];
const KINDS = [{}, {}, { delay: 20 }, { group: 'g' }, { priority: 3 }];

/** Sends and consumes on every queue until `finish`, which says what became of the confirmed messages. */
async function startLoad(url: string) {
  const [producing, consuming] = [await connect({ adapter: redis(url) }), await connect({ adapter: redis(url) })];
  for (const client of [producing, consuming]) {
    client.on('error', () => {});
    client.on('leaseLost', () => {});
    onTestFinished(() => client.close());
  }
  const confirmed = new Set<number>();
  const handled = new Set<number>();
  const handledOn = new Map(QUEUES.map((queue) => [queue, 0]));
  const failedSends: string[] = [];
  let [sent, duplicates, running] = [0, 0, true];
  onTestFinished(() => {
    running = false;
  });

  const handle = async ({ queue, body }) => {
    if (handled.has(body)) duplicates++;
    handled.add(body);
    handledOn.set(queue, handledOn.get(queue) + 1);
  };
  const keepSending = async (queue: string, kind: object) => {
    const producer = producing.producer(queue);
    while (running) {
      const number = sent++;
      await producer.send(untyped(number), kind).then(
        () => confirmed.add(number),
        (error) => failedSends.push(error.message),
      );
    }
  };
  for (const queue of QUEUES) await consuming.consume(queue, handle, { lease: '3s' });
  const senders = QUEUES.flatMap((queue) => KINDS.map((kind) => keepSending(queue, kind)));

  async function progress() {
    const before = new Map(handledOn);
    await until('progress on every queue', async () =>
      QUEUES.every((name) => handledOn.get(name) > before.get(name) + 500),
    );
  }
  async function finish(title: string) {
    await progress();
    running = false;
    await Promise.all(senders);
    const counts = () => Promise.all(QUEUES.map((name) => consuming.queue(name).stats()));
    await until('the queues to empty', async () =>
      (await counts()).every((one) => one.ready + one.delayed + one.active === 0),
    );
    console.log(`${title}: ${confirmed.size} confirmed, ${duplicates} duplicates`);
    const lost = [...confirmed].filter((number) => !handled.has(number));
    return { lost, failedSends, duplicates, dead: (await counts()).reduce((sum, { dead }) => sum + dead, 0) };
  }
  await progress();
  return { progress, finish };
}

const NOTHING_LOST = { lost: [], failedSends: [], dead: 0 };

async function migrateSlot(slot: number, from: Node, to: Node, primaries: Node[]) {
  await to.admin.cluster('SETSLOT', slot, 'IMPORTING', await idOf(from));
  await from.admin.cluster('SETSLOT', slot, 'MIGRATING', await idOf(to));
  // A key at a time, so that calls meet the queue half moved.
  for (let keys: string[]; ; ) {
    keys = await from.admin.cluster('GETKEYSINSLOT', slot, 1);
    if (keys.length === 0) break;
    await from.admin.call('MIGRATE', '127.0.0.1', to.port, keys[0], 0, 5000);
  }
  for (const node of new Set([to, from, ...primaries]))
    await node.admin.cluster('SETSLOT', slot, 'NODE', await idOf(to));
}

async function ownerOf(slot: number, primaries: Node[]): Promise<number> {
  const ranges = await primaries[0].admin.cluster('SLOTS');
  const [, , [, port]] = ranges.find(([first, last]) => first <= slot && slot <= last);
  return primaries.findIndex((node) => node.port === port);
}

test('slots migrate under load, and nothing is lost or doubled', { timeout: TIMEOUT }, async () => {
  const { url, primaries, stop } = await startCluster();
  onTestFinished(stop);
  const load = await startLoad(url);
  for (const queue of [...QUEUES, ...QUEUES, ...QUEUES]) {
    const slot = await primaries[0].admin.cluster('KEYSLOT', queue);
    const owner = await ownerOf(slot, primaries);
    await migrateSlot(slot, primaries[owner], primaries[(owner + 1) % 3], primaries);
    await load.progress();
  }
  expect(await load.finish('Slot migration')).toEqual({ ...NOTHING_LOST, duplicates: 0 });
  const errors = await Promise.all(primaries.map(({ admin }) => admin.info('errorstats')));
  expect(errors.join()).toMatch(/TRYAGAIN|ASK/);
});

test('a cluster fails over under load, and with replicas=1 nothing is lost', { timeout: TIMEOUT }, async () => {
  const { url, primaries, replicas, stop } = await startCluster({ replicated: true });
  onTestFinished(stop);
  const load = await startLoad(`${url}?replicas=1`);
  const promoted = ({ admin }: Node) => until('a promotion', async () => (await admin.role())[0] === 'master');

  await replicas[0].admin.cluster('FAILOVER');
  await promoted(replicas[0]);
  await load.progress();

  await primaries[1].kill();
  await promoted(replicas[1]);
  await primaries[1].restart();
  await load.progress();

  process.kill(primaries[2].pid, 'SIGSTOP');
  await promoted(replicas[2]);
  process.kill(primaries[2].pid, 'SIGCONT');
  expect(await load.finish('Cluster failover')).toMatchObject(NOTHING_LOST);
});

test.each(['SIGKILL', 'SIGSTOP'])(
  'sentinels replace a primary after %s, and with replicas=1 nothing is lost',
  { timeout: TIMEOUT },
  async (signal) => {
    const { url, primary, replicas, sentinels, stop } = await startSentinels({ replicas: 2 });
    onTestFinished(stop);
    const knowsAll = async ({ admin }: Node) => /slaves=2,sentinels=3/.test(await admin.info('sentinel'));
    await until('the sentinels to meet', async () => (await Promise.all(sentinels.map(knowsAll))).every(Boolean));
    const load = await startLoad(`${url}?replicas=1`);

    process.kill(primary.pid, signal);
    expect(await load.finish(`Sentinel failover after ${signal}`)).toMatchObject(NOTHING_LOST);
    expect(await Promise.all(replicas.map(async ({ admin }) => (await admin.role())[0]))).toContain('master');
  },
);
