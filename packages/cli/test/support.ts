import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '@ackord/core';
import { startKestrelServer } from '@ackord/kestrel-server';
import { afterAll, beforeAll, inject, onTestFinished } from 'vitest';
import { buildCopy, inNewNamespace, scratchFolder } from '../../../test/support/checkout.ts';

const folder = scratchFolder('cli');
/** The built package, which the command runs from. */
export const BUILT = join(folder, 'ackord');

/** Starts the command. `ended` gives its exit code and output, and `prints` waits for some of that output. */
export function start(args, { url = '', input } = {}) {
  const env = { ...process.env, ACKORD_URL: url };
  const child = spawn(process.execPath, [join(BUILT, 'dist/cli/dist/bin.js'), ...args], { env });
  onTestFinished(() => child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      child.emit('output');
    });
  }
  child.stdin.on('error', () => {});
  if (input !== null) child.stdin.end(input);
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  const prints = async (pattern, count = 1) => {
    const matches = () => [...(output.stdout + output.stderr).matchAll(new RegExp(pattern, 'g'))];
    const failed = ended.then(() => matches().length >= count || Promise.reject(new Error(JSON.stringify(output))));
    failed.catch(() => {});
    while (matches().length < count) await Promise.race([once(child, 'output'), failed]);
    return matches();
  };
  return { child, ended, prints };
}

export const ackord = (args, options) => start(args, options).ended;

/** Starts what a test file needs. `open` gives a client in a new namespace, and the command on that same one. */
export function useBackends() {
  let kestrel;
  beforeAll(async () => {
    await buildCopy(BUILT);
    kestrel = await startKestrelServer({ port: 0, data: join(folder, 'kestrel') });
  });
  afterAll(async () => {
    await kestrel?.close();
    rmSync(folder, { recursive: true });
  });
  return {
    file(name, content) {
      writeFileSync(join(folder, name), content);
      return join(folder, name);
    },
    async open(backend) {
      const url = inNewNamespace(
        backend === 'kestrel' ? `kestrel://127.0.0.1:${kestrel.port}` : inject(`${backend}Url`),
      );
      const client = await connect({ url, logger: { warn() {}, error() {} } });
      onTestFinished(async () => {
        for (const name of await client.queues()) {
          await Promise.all([client.queue(name).purge(), client.queue(name).dead.purge()]);
        }
        await client.close({ timeout: 0 });
      });
      const json = async (...args) => JSON.parse((await ackord([...args, '--json'], { url })).stdout);
      return { url, client, json, run: (args, input) => ackord(args, { url, input }) };
    },
  };
}

/** Sends the messages, and lets `handle` fail each once, with the given consume options. */
export async function fail(client, queue, messages, handle, options = { maxAttempts: 1 }) {
  let left = messages.length;
  const done = new Promise((resolve) => {
    for (const event of ['dead', 'retried']) client.on(event, () => --left === 0 && resolve());
  });
  await client.producer(queue).sendBatch(messages);
  const consumer = await client.consume(queue, handle, options);
  await done;
  await consumer.stop();
}
