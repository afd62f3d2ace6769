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

  /** The chunk is only borrowed, until `keep()`. */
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
    // Doubling keeps a large item linear, and memory in step with what was sent, not with what was announced.
    const store =
      this.#store && this.buffer.length + chunk.length <= this.#store.length
        ? this.#store
        : this.#moveTo(2 * length + chunk.length);
    const end = this.buffer.length;
    this.buffer = store.subarray(0, end + chunk.copy(store, end));
  }

  /** Discards bytes, whether or not they have arrived yet. */
  skip(count: number): void {
    const now = Math.min(count, this.length);
    this.offset += now;
    this.#toSkip = count - now;
  }

  /** Copies what is left of a borrowed chunk, and lets go of what has been parsed. */
  keep(): void {
    const { length } = this;
    if (length === 0) {
      this.buffer = EMPTY;
      this.offset = 0;
      this.#store = undefined;
    } else if (!this.#store || this.offset > length) this.#moveTo(length);
  }

  #moveTo(capacity: number): Buffer {
    const store = Buffer.allocUnsafeSlow(capacity);
    this.buffer = store.subarray(0, this.buffer.copy(store, 0, this.offset));
    this.offset = 0;
    this.#store = store;
    return store;
  }
}
