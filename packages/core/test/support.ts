import { memory } from '@ackord/adapter-memory';
import { connect } from '@ackord/core';
import { onTestFinished } from 'vitest';

/** A client on a private memory store, with what it logs, closed when the test ends. `wrap` replaces adapter methods. */
export async function open(options = {}, wrap = (_adapter) => ({})) {
  const lines = [];
  const logger = { warn: (line) => lines.push(line), error: (line) => lines.push(line) };
  const { store = memory(), ...rest } = options;
  const adapter = async (context) => {
    const inner = await store(context);
    const overrides = wrap(inner);
    return new Proxy(inner, {
      get: (_, key) => overrides[key] ?? (typeof inner[key] === 'function' ? inner[key].bind(inner) : inner[key]),
    });
  };
  const client = await connect({ adapter, logger, ...rest });
  onTestFinished(() => client.close({ timeout: 0 }));
  return { client, lines };
}

/** The next `count` payloads of an event. */
export function next(client, event, count = 1) {
  const seen = [];
  return new Promise((resolve) => {
    const stop = client.on(event, (payload) => {
      if (seen.push(payload) < count) return;
      stop();
      resolve(seen);
    });
  });
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}
