import { fork } from 'node:child_process';
import { on, once } from 'node:events';

async function nextMessage(child, isWanted) {
  for await (const [message] of on(child, 'message')) if (isWanted(message)) return message;
}

/** Runs a script with `input` as its argument. `next()` is its next message, or rejects if it has ended. */
export function startChild(script, input, { timeout, node = process.execPath } = {}) {
  const options = { timeout, execPath: node, killSignal: 'SIGKILL', serialization: 'advanced' };
  const child = fork(script, [JSON.stringify(input)], options);
  const ended = once(child, 'close');
  const died = ended.then(([code, signal]) => {
    throw new Error(child.killed ? 'timed out' : `ended with ${signal ?? `code ${code}`}`);
  });
  died.catch(() => {});
  return {
    process: child,
    ended,
    next: (isWanted = () => true) => Promise.race([nextMessage(child, isWanted), died]),
  };
}

/** In the child: its input. It will not outlive its parent. */
export function childInput() {
  process.once('disconnect', () => process.exit(1));
  return JSON.parse(process.argv[2]);
}

/** In the child: sends a last message, and exits. */
export function finish(message) {
  process.send(message, () => process.exit(0));
}
