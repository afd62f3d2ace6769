const EMPTY = Buffer.alloc(0);

/** Bytes received and not yet parsed. A chunk is parsed where it arrived; only leftovers are copied. */
export class Input {
  /** The unparsed bytes run from `offset` to its end. */
  buffer: Buffer = EMPTY;
  offset = 0;
  /** The whole allocation that `buffer` is the start of, when that is ours to append to. */
  #store: Buffer | undefined;
  #toSkip = 0;

  get length(): number {
    return this.buffer.length - this.offset;
  }

  append(chunk: Buffer): void {
    const skipped = Math.min(this.#toSkip, chunk.length);
    this.#toSkip -= skipped;
    const { length } = this;
    if (length === 0) {
      this.buffer = chunk;
      this.offset = skipped;
      this.#store = undefined;
      return;
    }
    let end = this.buffer.length;
    if (!this.#store || end + chunk.length > this.#store.length) {
      // Doubling keeps a large item linear, and memory in step with what was sent, not with what was announced.
      this.#store = Buffer.allocUnsafeSlow(2 * length + chunk.length);
      end = this.buffer.copy(this.#store, 0, this.offset);
      this.offset = 0;
    }
    this.buffer = this.#store.subarray(0, end + chunk.copy(this.#store, end));
  }

  /** Discards bytes, whether or not they have arrived yet. */
  skip(count: number): void {
    const now = Math.min(count, this.length);
    this.offset += now;
    this.#toSkip = count - now;
  }

  /** Lets go of a buffer that has been parsed to its end. */
  trim(): void {
    if (this.length > 0) return;
    this.buffer = EMPTY;
    this.offset = 0;
    this.#store = undefined;
  }
}
