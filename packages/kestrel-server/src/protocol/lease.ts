export interface LeaseHolder {
  /** Whether it holds a leased read. A connection that holds none may be silent for as long as it likes. */
  readonly isLeased: boolean;
  /** Whether it is waiting for the server, whose slowness is not held against it. */
  readonly isHeld: boolean;
  cut(): void;
}

/** Cuts a connection that stays silent for too long. One timer serves all its requests. */
export class Lease {
  readonly #holder: LeaseHolder;
  #ms = 0;
  #lastSign = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(holder: LeaseHolder) {
    this.#holder = holder;
  }

  start(ms: number): void {
    if (ms !== this.#ms) this.stop();
    this.#ms = ms;
    this.#lastSign = performance.now();
    if (!this.#timer) this.#checkIn(ms);
  }

  /** Notes a sign of life. */
  touch(): void {
    if (this.#timer) this.#lastSign = performance.now();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #checkIn(ms: number): void {
    const timer = setTimeout(() => {
      const firedAt = performance.now();
      // Sockets are polled between timers and immediates, so bytes that arrived during a stall are seen first.
      setImmediate(() => this.#timer === timer && this.#check(firedAt));
    }, ms);
    this.#timer = timer;
  }

  #check(firedAt: number): void {
    if (this.#holder.isHeld) this.touch();
    const deadline = this.#lastSign + this.#ms;
    if (!this.#holder.isLeased) this.stop();
    else if (deadline > firedAt) this.#checkIn(Math.max(0, Math.ceil(deadline - performance.now())));
    else this.#holder.cut();
  }
}
