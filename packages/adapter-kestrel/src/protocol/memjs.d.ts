/** The parts of memjs 1.3 that the adapter uses. The package has no types. */
declare module 'memjs' {
  import type { Socket } from 'node:net';

  namespace memjs {
    interface Response {
      header: { status: number };
      key: Buffer;
      extras: Buffer;
      val: Buffer;
    }

    class Server {
      constructor(host: string, port: number, username: undefined, password: undefined, options: { timeout: number });
      username: string | undefined;
      password: string | undefined;
      timeoutSet: boolean;
      _socket: Socket;
      sock(sasl: false, onReady: () => void): void;
      onError(sequence: number, callback: (error: unknown) => void): void;
      responseHandler(chunk: Buffer): void;
    }

    class Client {
      constructor(servers: Server[], options: { retries: number; logger: { log(): void } });
      seq: number;
      incrSeq(): void;
      perform(key: string, request: Buffer, seq: number, callback: (error: unknown, response: Response) => void): void;
      statsWithKey(
        key: string,
        callback: (error: unknown, server: string, stats: Record<string, string>) => void,
      ): void;
    }

    const Utils: {
      makeRequestBuffer(opcode: number, key: string, extras: Buffer | '', value: Buffer | string, seq: number): Buffer;
    };
  }

  export = memjs;
}
