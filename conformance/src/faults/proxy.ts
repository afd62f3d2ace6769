import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';

export const LOOPBACK = '127.0.0.1';

/** Where a store listens. */
export interface Address {
  /** 127.0.0.1 unless set. */
  readonly host?: string | undefined;
  readonly port: number;
}

/** Sees a chunk before it is forwarded, and may return `drop`, or bytes to forward in its place. */
export type Tap = (chunk: Buffer, link: Link) => 'drop' | Uint8Array | undefined;

/** One connection through a {@link FaultProxy}. */
export class Link {
  readonly client: Socket;
  readonly server: Socket;
  /** It swallows what either side sends. */
  silent = false;
  #isHalfOpen = false;
  #dropsReply = false;

  constructor(proxy: FaultProxy, client: Socket, server: Socket) {
    this.client = client;
    this.server = server;
    const forward = (to: Socket, chunk: Buffer, verdict: ReturnType<Tap>) => {
      if (!this.silent && verdict !== 'drop') to.write(verdict instanceof Uint8Array ? verdict : chunk);
    };
    client.on('data', (chunk) => forward(server, chunk, proxy.onRequest?.(chunk, this)));
    server.on('data', (chunk) => {
      const verdict = proxy.onReply?.(chunk, this);
      if (this.#dropsReply) this.cut();
      else forward(client, chunk, verdict);
    });
    for (const [socket, other] of [[client, server] as const, [server, client] as const]) {
      socket.on('error', () => {});
      socket.on('close', () => {
        if (!this.#isHalfOpen) other.destroySoon();
        if (other.destroyed) proxy.links.delete(this);
      });
    }
  }

  /** Closes both sides. */
  cut(): void {
    this.client.destroy();
    this.server.destroy();
  }

  /** Holds back traffic in both directions, until `resume`. */
  stall(): void {
    this.client.pause();
    this.server.pause();
  }

  resume(): void {
    this.client.resume();
    this.server.resume();
  }

  /** Carries nothing more, and tells neither side when the other closes. */
  halfOpen(): void {
    this.silent = true;
    this.#isHalfOpen = true;
  }

  /** Forwards requests, and cuts the link in place of the next reply. */
  dropReply(): void {
    this.#dropsReply = true;
  }
}

/** A TCP proxy on loopback that breaks connections on demand. */
export class FaultProxy {
  readonly links = new Set<Link>();
  /** How many connections it has taken. */
  opened = 0;
  port = 0;
  onRequest: Tap | undefined;
  onReply: Tap | undefined;
  readonly #listener: Server;
  /** What is done to each new link. */
  #greet: ((link: Link) => void) | undefined;

  private constructor({ host = LOOPBACK, port }: Address) {
    this.#listener = createServer({ noDelay: true }, (client) => {
      const link = new Link(this, client, connect({ host, port, noDelay: true }));
      this.opened++;
      this.links.add(link);
      this.#greet?.(link);
    });
  }

  /** Listens on a free port, and forwards to `target`. */
  static async start(target: Address): Promise<FaultProxy> {
    const proxy = new FaultProxy(target);
    await once(proxy.#listener.listen({ port: 0, host: LOOPBACK, backlog: 4096 }), 'listening');
    proxy.port = (proxy.#listener.address() as AddressInfo).port;
    return proxy;
  }

  /** Closes the present connections. New ones work. */
  cut(): void {
    for (const link of this.links) link.cut();
  }

  /** The present connections stay open and carry nothing. New ones work. */
  halfOpen(): void {
    for (const link of this.links) link.halfOpen();
  }

  /** Each present connection is cut in place of its next reply. New ones work. */
  dropReplies(): void {
    for (const link of this.links) link.dropReply();
  }

  /** Holds back all traffic, on new connections too, until `heal`. */
  stall(): void {
    this.#fromNowOn((link) => link.stall());
  }

  /** Closes every connection, new ones too, until `heal`. */
  refuse(): void {
    this.#fromNowOn((link) => link.cut());
  }

  /** Delivers what a stall held back, and closes the connections that carry nothing. */
  heal(): void {
    this.#greet = undefined;
    for (const link of this.links) link.silent ? link.cut() : link.resume();
  }

  close(): void {
    this.#listener.close();
    this.cut();
  }

  #fromNowOn(action: (link: Link) => void): void {
    this.#greet = action;
    this.links.forEach(action);
  }
}
