/** Changes that are written out together. */
export interface Committer {
  commit(): void;
}

/** Replies that are sent together. */
export interface Sender {
  send(): void;
}

/**
 * Gathers the work of one turn of the event loop, so that it costs one write per journal and one per socket.
 * Journals go first: no reply leaves before the change that it reports has reached the operating system.
 */
export class Turn {
  readonly #committers = new Set<Committer>();
  #senders: Sender[] = [];
  #scheduled = false;

  willCommit(committer: Committer): void {
    this.#committers.add(committer);
    this.#schedule();
  }

  /** The sender sees to it that it is listed once. */
  willSend(sender: Sender): void {
    this.#senders.push(sender);
    this.#schedule();
  }

  /** Writes the journals now, for a request that must see the sets before it. */
  commit(): void {
    for (const committer of this.#committers) {
      this.#committers.delete(committer);
      committer.commit();
    }
  }

  readonly finish = (): void => {
    this.commit();
    this.#scheduled = false;
    const senders = this.#senders;
    this.#senders = [];
    for (const sender of senders) sender.send();
  };

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(this.finish);
  }
}
