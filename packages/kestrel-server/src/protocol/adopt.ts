import { type OnReadOpts, Socket, type SocketConstructorOpts } from 'node:net';

/** Every connection reads into this, and is done with it before the next one does. */
const shared = Buffer.allocUnsafeSlow(128 * 1024);

/**
 * Takes over a socket that was accepted with `pauseOnConnect`, so that it reads into shared memory: a buffer per read
 * is a large part of what a small request costs. Node offers `onread` only when a socket is made, so the handle moves
 * to a new one, which the listener does not count. The chunk that `receive` gets is valid until it returns.
 */
export function adopt(accepted: Socket, receive: (chunk: Buffer) => void): Socket {
  const owner = accepted as Socket & { _handle: unknown };
  const options: SocketConstructorOpts & { handle: unknown; onread: OnReadOpts } = {
    handle: owner._handle,
    allowHalfOpen: true,
    onread: {
      buffer: shared,
      callback(length) {
        receive(shared.subarray(0, length));
        return true;
      },
    },
  };
  owner._handle = null;
  accepted.destroy();
  return new Socket(options);
}
