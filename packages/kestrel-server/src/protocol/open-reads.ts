import type { Opened } from '../queue/contents.ts';
import type { Queue } from '../queue/queue.ts';

const UNPROVEN_LAPSES = 2;

interface Read {
  /** The very queue it came from, so that a read outliving a delete cannot touch a new queue of the same name. */
  readonly queue: Queue;
  /** Unset once it has timed out. It keeps its place, so that later closes still match their reads. */
  opened: Opened | undefined;
  readonly isLeased: boolean;
  /** False while its client may not have received it, so that losing it is no lapse. */
  canLapse: boolean;
  timeout: NodeJS.Timeout | undefined;
}

/** `lapse`: the connection ended while it held the read. */
export type Settlement = 'close' | 'abort' | 'lapse';

/** The reads that one connection holds, oldest first for each queue. */
export class OpenReads {
  leased = 0;
  readonly #byName = new Map<string, Read[]>();
  readonly #unproven: Read[] = [];

  count(name: string): number {
    return this.#byName.get(name)?.length ?? 0;
  }

  add(queue: Queue, opened: Opened, isLeased: boolean, asksProof: boolean): void {
    const canLapse = !asksProof || opened.item.lapses < UNPROVEN_LAPSES;
    const read: Read = { queue, opened, isLeased, canLapse, timeout: undefined };
    if (!canLapse) this.#unproven.push(read);
    const limit = queue.settings.openTransactionTimeout;
    if (limit !== Infinity) read.timeout = setTimeout(settle, limit, read, 'abort');
    if (isLeased) this.leased++;
    const reads = this.#byName.get(queue.name);
    if (reads) reads.push(read);
    else this.#byName.set(queue.name, [read]);
  }

  /** The client has sent more, so it has what it was given. */
  prove(): void {
    for (let read = this.#unproven.pop(); read; read = this.#unproven.pop()) read.canLapse = true;
  }

  settleOldest(name: string, count: number, how: Settlement): void {
    const reads = this.#byName.get(name);
    if (!reads) return;
    for (let left = count; left > 0; left--) {
      const read = reads.shift();
      if (!read) break;
      if (read.isLeased) this.leased--;
      settle(read, how);
    }
    // The list of a queue in steady use is kept, to save making it anew for every item.
    if (reads.length === 0 && this.#byName.size > 1) this.#byName.delete(name);
  }

  settleAll(how: Settlement): void {
    for (const name of this.#byName.keys()) this.settleOldest(name, Infinity, how);
  }
}

function settle(read: Read, how: Settlement): void {
  const { queue, opened } = read;
  if (!opened) return;
  read.opened = undefined;
  if (read.timeout) clearTimeout(read.timeout);
  if (how === 'lapse' && read.canLapse) opened.item.lapses++;
  if (how === 'close') queue.confirm(opened);
  else queue.giveBack(opened, read.isLeased);
}
