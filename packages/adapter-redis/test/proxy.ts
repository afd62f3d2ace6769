import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';

/** A proxy on loopback to a server of the test's own. */
export async function startProxy(port: number) {
  const links = new Set<{ near: Socket; far: Socket }>();
  let losesNextReply = false;
  const server = createServer((near) => {
    const link = { near, far: connect(port, '127.0.0.1') };
    const end = () => {
      near.destroy();
      link.far.destroy();
    };
    links.add(link);
    for (const socket of [near, link.far]) socket.on('error', end).on('close', end);
    near.on('data', (data) => link.far.write(data));
    link.far.on('data', (data) => {
      if (losesNextReply) end();
      else near.write(data);
      losesNextReply = false;
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const { near } of links) near.destroy();
  });
  return {
    url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** The next command runs, and its connection is then cut. */
    loseNextReply() {
      losesNextReply = true;
    },
    /** The present connections stay open and carry nothing. New ones work. */
    halfOpen() {
      for (const { near, far } of links) for (const socket of [near, far]) socket.removeAllListeners('data');
    },
  };
}
