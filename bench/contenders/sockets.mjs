// Bare loops over Kestrel's text protocol, with a connection for each caller and each reader.
import { KestrelSocket } from '../harness/kestrel-socket.mjs';

export async function open({ url, params }) {
  const { callers, concurrency, pipeline = 1 } = params;
  const control = new KestrelSocket(url);
  const names = [];
  const connectMany = async (count) => {
    const sockets = Array.from({ length: count }, () => new KestrelSocket(url));
    await Promise.all(sockets.map((socket) => socket.request('version')));
    return sockets;
  };
  const idle = await connectMany(callers);

  async function withSocket(use) {
    const socket = idle.pop();
    await use(socket).finally(() => idle.push(socket));
  }

  /** Each connection asks for `pipeline` items at a time. Asking for the next one confirms the last. */
  async function consumer(name, handler) {
    const sockets = await connectMany(concurrency);
    let stopping = false;
    let loops;
    async function loop(socket) {
      while (!stopping) {
        const replies = Array.from({ length: pipeline }, () => socket.get(`${name}/close/open`));
        for (const item of await Promise.all(replies)) if (item) await handler(JSON.parse(item));
      }
      await socket.get(`${name}/close`);
      socket.close();
    }
    return {
      start() {
        loops = Promise.all(sockets.map(loop));
      },
      stop() {
        stopping = true;
        return loops;
      },
    };
  }

  return {
    async queue(name) {
      names.push(name);
      const set = (socket, body) => socket.set(name, JSON.stringify(body));
      return {
        send: (body) => withSocket((socket) => set(socket, body)),
        sendBatch: (bodies) => withSocket((socket) => Promise.all(bodies.map((body) => set(socket, body)))),
        consumer: (handler) => consumer(name, handler),
        reader: () => reader(url, name, params),
        async size() {
          const stats = await control.stats();
          return Number(stats[`queue_${name}_items`] ?? 0) + Number(stats[`queue_${name}_open_transactions`] ?? 0);
        },
      };
    },
    async close() {
      for (const name of names) await control.request(`delete ${name}`);
      for (const socket of [control, ...idle]) socket.close();
    },
  };
}

/** The text protocol cannot time an open read out, so an abandoned one returns when its connection is closed. */
function reader(url, name, { getOptions, abandonMs }) {
  let socket = new KestrelSocket(url);
  let closed = false;
  const opens = getOptions.includes('/open');
  return {
    async take() {
      while (!closed) {
        const item = await socket.get(name + getOptions).catch((error) => {
          if (!closed) throw error;
        });
        if (item === undefined) continue;
        return {
          body: JSON.parse(item),
          ack: () => opens && socket.get(`${name}/close`),
          abandon() {
            const leaky = socket;
            setTimeout(() => leaky.close(), abandonMs);
            socket = new KestrelSocket(url);
          },
        };
      }
    },
    close() {
      closed = true;
      socket.close();
    },
  };
}
