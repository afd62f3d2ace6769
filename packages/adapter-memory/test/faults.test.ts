// The memory store dies with its process, so `describeFaults` has nothing to try on it. Its child processes remain.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';

const PARENT = fileURLToPath(new URL('./fixtures/stuck-parent.mjs', import.meta.url));

test('isolated children end when their parent is killed, though one of them is blocked', {
  timeout: 60_000,
}, async () => {
  const parent = spawn(process.execPath, [...process.execArgv, PARENT], {
    detached: true,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  // The children share the parent's output, which ends only once they all have.
  const lines = createInterface(parent.stdout);
  onTestFinished(() => void (parent.stdout.readableEnded || process.kill(-parent.pid, 'SIGKILL')));
  const children = new Set();
  for await (const pid of lines) if (children.add(pid).size === 2) parent.kill('SIGKILL');
  expect(children.size).toBe(2);
});
