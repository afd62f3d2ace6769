import type { Redis } from 'ioredis';

const TICK = 500;
/** Ticks of silence after which a socket is taken for dead, though somebody still waits for its answer. */
const PATIENCE = 10;
/** One more tick is allowed for this many bytes that are still being written. */
const BYTES_A_TICK = 2 ** 19;

/** A call under way. */
export interface Call {
  readonly signal: AbortSignal | undefined;
}

/**
 * Destroys a socket that owes an answer and stays silent, as a half-open one does for ever. It costs a call no timer and
 * no listener, and it counts ticks, not time, so a blocked event loop is not mistaken for silence.
 */
export class Watchdog {
  readonly #nodes: () => readonly Redis[];
  readonly #calls = new Set<Call>();
  readonly #silences = new WeakMap<object, { bytesRead: number; ticks: number }>();
  #timer: NodeJS.Timeout | undefined;

  constructor(nodes: () => readonly Redis[]) {
    this.#nodes = nodes;
  }

  begin(signal: AbortSignal | undefined): Call {
    const call = { signal };
    this.#calls.add(call);
    this.#timer ??= setInterval(() => this.#tick(), TICK).unref();
    return call;
  }

  end(call: Call): void {
    this.#calls.delete(call);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #tick(): void {
    if (this.#calls.size === 0) this.stop();
    const abandoned = [...this.#calls].some(({ signal }) => signal?.aborted);
    for (const { stream, commandQueue } of this.#nodes()) {
      if (!stream || commandQueue.length === 0) continue;
      const { bytesRead, writableLength } = stream;
      const last = this.#silences.get(stream);
      const ticks = last?.bytesRead === bytesRead ? last.ticks + 1 : 0;
      this.#silences.set(stream, { bytesRead, ticks });
      if (ticks >= (abandoned ? 1 : PATIENCE + writableLength / BYTES_A_TICK)) {
        stream.destroy(new Error(`It was silent for ${(ticks * TICK) / 1000} s`));
      }
    }
  }
}
