import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { startCluster, startNode, startSentinels } from '../../packages/adapter-redis/test/topologies.ts';

/** Uses every kind of connection, and closes the adapter with calls under way once its input ends. */
const PROGRAM = `
import { redis } from '@ackord/adapter-redis';
import { systemClock as clock } from '@ackord/core';
import { once } from 'node:events';
const context = { namespace: 'exit', clock, signal: new AbortController().signal, onError() {} };
const adapter = await redis(process.argv[1])(context);
await new Promise((resolve) => adapter.watch('a', resolve));
console.log('listening');
await once(process.stdin.resume(), 'end');
const calls = Promise.allSettled([adapter.stats('a'), adapter.stats('b'), adapter.queues(), adapter.diagnose()]);
await new Promise((resolve) => setImmediate(resolve));
await adapter.close();
await calls;
`;

const TOPOLOGIES = {
  async server() {
    const node = await startNode();
    return { url: node.url, nodes: [node], stop: node.stop };
  },
  async cluster() {
    const cluster = await startCluster();
    return { ...cluster, nodes: cluster.primaries };
  },
  async sentinels() {
    const group = await startSentinels({ replicas: 0 });
    return { ...group, nodes: [group.primary, ...group.sentinels] };
  },
};

const cases = Object.keys(TOPOLOGIES).flatMap((name) =>
  ['SIGCONT', 'SIGKILL', 'SIGSTOP'].map((signal) => [name, signal]),
);

test.each(cases)('a process exits by itself after close: %s, %s', { timeout: 60_000 }, async (name, signal) => {
  const { url, nodes, stop } = await TOPOLOGIES[name]();
  onTestFinished(stop);
  const args = ['--conditions=@ackord/source', '--import=tsx', '--input-type=module', '--eval', PROGRAM, url];
  const child = spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child.stdout, 'data');
  for (const { pid } of nodes) process.kill(pid, signal);
  const start = performance.now();
  child.stdin.end();
  expect(await once(child, 'exit')).toEqual([0, null]);
  expect(performance.now() - start).toBeLessThan(5000);
});
