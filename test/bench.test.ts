import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { startKestrelServer } from '@ackord/kestrel-server';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { contenders } from '../bench/contenders/index.mjs';
import { bodyMaker } from '../bench/harness/bodies.mjs';
import { measure, warmUp } from '../bench/harness/measure.mjs';
import { plan } from '../bench/harness/plan.mjs';
import { Tally } from '../bench/harness/tally.mjs';
import { parseOptions } from '../bench/options.mjs';
import { record } from '../bench/report/page.mjs';
import { summarize, times } from '../bench/report/summary.mjs';
import { suiteTables } from '../bench/report/tables.mjs';
import { suites } from '../bench/suites.mjs';

const planOf = (...args) => plan(parseOptions(args));
const rowOf = (suite, workload) => suites[suite].rows.find(({ name }) => name === workload);

const temporaryFolder = () => mkdtempSync(join(tmpdir(), 'ackord-bench-test-'));

function runSmall(row, target, params, options) {
  const small = { ...row.params, count: 60, warmUp: 0, timeLimit: 0, ...params };
  return measure(
    row.run,
    { contender: 'Ackord', backend: 'memory', url: 'memory://', ...target, params: small },
    options,
  );
}

describe('workloads', () => {
  const inOneProcess = (row) => !/isolation|transactional|processes|away|^ackord|^plain/.test(row.name);
  const rows = ['main', 'features', 'wide'].flatMap((suite) => suites[suite].rows).filter(inOneProcess);

  test.for(rows)('$name runs on Ackord', async (row) => {
    const count = row.params.bytes > 1024 || row.unit ? 5 : 60;
    const result = await runSmall(row, {}, { count });
    expect(result.count).toBeGreaterThanOrEqual(count * (1 - (row.params.giantShare ?? 0)));
    expect(result.value).toBeGreaterThan(0);
  });

  /** Ackord, with each queue changed by `damage`. */
  const damaged = (damage) => ({
    async open(trial) {
      const client = await contenders.Ackord.open(trial);
      return { ...client, queue: (name) => client.queue(name).then((queue) => ({ ...queue, ...damage(queue) })) };
    },
  });

  test.for([
    [
      'main',
      'send',
      'should have 60 messages, but has 59',
      (queue) => ({ send: (body) => body.n !== 7 && queue.send(body) }),
    ],
    [
      'main',
      'drain',
      '1 messages arrived twice',
      (queue) => ({ sendBatch: (bodies) => queue.sendBatch([bodies[0], ...bodies]) }),
    ],
    ['main', 'flood', 'the store has 1', (queue) => ({ size: async () => 1 + (await queue.size()) })],
    [
      'features',
      '100 groups',
      'overtaken',
      (queue) => ({ sendBatch: (bodies, optionsOf) => queue.sendBatch(bodies.toReversed(), optionsOf) }),
    ],
    ['load', 'put-many', 'has the wrong token', (queue) => ({ send: (body) => queue.send({ ...body, token: '' }) })],
    ['load', 'packing', 'came in place of 0', (queue) => ({ send: (body) => queue.send({ ...body, n: body.n ^ 1 }) })],
  ])('%s suite: %s fails with "%s"', async ([suite, workload, message, damage]) => {
    await expect(runSmall(rowOf(suite, workload), {}, { groups: 3 }, damaged(damage))).rejects.toThrow(message);
  });

  test('a lost message ends the wait with an error', async () => {
    const tally = new Tally(2);
    tally.add(1);
    await expect(tally.all(1)).rejects.toThrow('only 1 of 2 messages arrived');
  });

  test.for([20, 200, 1024, 2 ** 20])('a body of %i bytes has that size, and its own noise', (bytes) => {
    const bodyOf = bodyMaker(bytes);
    expect(JSON.stringify(bodyOf(12_344))).toHaveLength(bytes);
    expect(Object.values(bodyOf(1)).at(-1)).not.toBe(Object.values(bodyOf(2)).at(-1));
  });

  test.for([
    [300, 300],
    [250_000, 250_000],
    [9_000_000, 1_000_000],
  ])('at %i a second, a round of one second has %i messages', async ([rate, count]) => {
    expect(await warmUp(async (size) => ({ seconds: size / rate }), { params: {}, seconds: 1 })).toBe(count);
  });
});

describe("Kestrel's load tests", () => {
  let server;
  beforeAll(async () => {
    const data = temporaryFolder();
    server = await startKestrelServer({ port: 0, data, defaults: { syncJournal: 'never' } });
    return () => server.close().then(() => rmSync(data, { recursive: true }));
  });

  describe.for([
    ['Ackord', 'memory'],
    ['Ackord', 'kestrel'],
    ['sockets', 'kestrel'],
  ])('%s on %s', ([contender, backend]) => {
    test.for(suites.load.rows)('$name', async (row) => {
      const url = backend === 'memory' ? 'memory://' : `kestrel://127.0.0.1:${server.port}`;
      const { count } = await runSmall(row, { contender, backend, url }, row.quick);
      expect(count).toBe(row.quick.count * (1 + (row.quick.cycles ?? 0)));
    });
  });
});

describe('options', () => {
  test('by default, every peer of a backend runs the main suite three times', () => {
    const drains = planOf().filter(({ workload }) => workload === 'drain');
    expect(drains.map(({ backend, contenders, runs }) => [backend, contenders.join(), runs])).toEqual([
      ['redis', 'Ackord,BullMQ,bee-queue', 3],
      ['postgres', 'Ackord,BullMQ,pg-boss,graphile-worker', 3],
      ['memory', 'Ackord,fastq', 3],
    ]);
  });

  test('filters ignore case and punctuation, and take wildcards', () => {
    const rows = planOf('--backend', 'Redis', '--workload', 'drain-1kib', '--workload', 's*', '--contender', 'bee*');
    expect(rows.map(({ workload, contenders }) => `${workload}: ${contenders}`)).toEqual([
      'drain, 1 KiB: bee-queue',
      'send: bee-queue',
      'serial: bee-queue',
    ]);
  });

  test('another Kestrel server takes part only if its address is given', () => {
    const names = (...args) => planOf('--suite', 'load', '--backend', 'kestrel', ...args)[0].contenders;
    expect(names()).toEqual(['Ackord', 'sockets']);
    expect(names('--kestrel', '127.0.0.1:1')).toEqual(['Ackord', 'sockets', 'sockets, other server']);
  });

  test.for([
    ['--workload drian', 'No workload is called "drian"'],
    ['--backend memory --workload serial', 'No row matches'],
    ['--runs 0', '--runs takes a positive number'],
    ['--set cycles', '--set takes NAME=NUMBER'],
    ['--set cylces=100', 'No chosen workload has a parameter "cylces"'],
    ['--write --quick', 'not with --quick'],
  ])('%s is refused', ([args, message]) => {
    expect(() => planOf(...args.split(' '))).toThrow(message);
  });
});

describe('reports', () => {
  const runs = (...values) => values.map((value) => ({ value, clientUs: 2, serverUs: 3, peakMb: 90 }));
  const measured = (workload, results) => ({ suite: 'main', backend: 'redis', workload, results, machine: 'a laptop' });
  const drain = measured('drain', { Ackord: runs(900, 100, 590), BullMQ: runs(50), 'bee-queue': runs(100) });
  const latency = measured('latency', { Ackord: runs(0.5), BullMQ: runs(2), 'bee-queue': runs(1) });

  test('the ratio is of medians, to the fastest peer, and inverted for a time', () => {
    expect(summarize([drain, latency])).toMatchObject([
      { peer: 'bee-queue', ratio: 5.9, goal: 6 },
      { peer: 'bee-queue', ratio: 2, goal: 1 },
    ]);
  });

  test('a near miss is not rounded up, and one failed run hides the figure', () => {
    expect([5.99, 0.499, 30.9, 2].map(times)).toEqual(['5.9×', '0.49×', '30×', '2×']);
    const failed = measured('send', { Ackord: [...runs(9), { failure: 'timed out' }], BullMQ: runs(1) });
    const tables = suiteTables([drain, failed]).replace(/ +/g, ' ');
    expect(tables).toContain('| drain | 590 | 50 | 100 | 5.9× | 6×, **missed** |');
    expect(tables).toContain('| send | failed | 1 | | | |');
  });

  test('recording rewrites only the marked places, and a newer row replaces an older one', () => {
    const root = temporaryFolder();
    onTestFinished(() => rmSync(root, { recursive: true }));
    const read = (path) => readFileSync(join(root, path), 'utf8');
    const prose = (page) => page.replace(/<!-- bench:(\w+) -->.*<!-- \/bench:\1 -->/gs, '$1');
    mkdirSync(join(root, 'bench'));
    cpSync(new URL('../docs/performance.md', import.meta.url), join(root, 'docs/performance.md'));
    const before = read('docs/performance.md');
    const others = planOf('--suite', 'all').map((row) => ({ ...row, results: { Ackord: runs(1) } }));

    record([...others, drain, latency], pathToFileURL(`${root}/`));
    record([measured('drain', { Ackord: runs(777), BullMQ: runs(111) })], pathToFileURL(`${root}/`));

    const page = read('docs/performance.md');
    expect(prose(page)).toBe(prose(before));
    expect(page).toMatch(/\| drain +\| +777 \| +111 \| +\| +7× \| 6×, met \|/);
    expect(page).toMatch(/\| latency, ms +\| +0\.5 \|/);
    expect(page).toContain('Measured on a laptop');
    expect(read('docs/performance.svg')).toContain('7× BullMQ');
  });
});
