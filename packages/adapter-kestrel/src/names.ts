import { RefusedError } from '@ackord/core';

/** A Kestrel queue is a file, and packing its journal adds 19 characters to a name of at most 255. */
const LONGEST_NAME = 236;
/** Leaves room for a rung's suffix. */
const LONGEST_READY_NAME = LONGEST_NAME - ':w99'.length;
const ESCAPES: Record<string, string> = { '::': '::', ':': ':c', '.': ':d' };
const UNESCAPES: Record<string, string> = { '::': '::', ':c': ':', ':d': '.' };
const QUEUE_NAME = /^[\w.:-]{1,100}$/;

/** Maps the queues of one namespace to Kestrel queues, and back. No two queues, of any namespaces, share one. */
export class Names {
  readonly #isDefault: boolean;
  readonly #prefix: string;

  constructor(namespace: string) {
    this.#isDefault = namespace === 'default';
    this.#prefix = `${namespace}::`;
  }

  /** Where ready items wait. Every name but a plain one has `::` in it, so the two kinds never meet. */
  ready(queue: string): string {
    return this.#isDefault && !/::|\./.test(queue) ? queue : this.#qualified(queue);
  }

  /** Where delayed items wait, on one rung of the ladder. */
  rung(queue: string, rung: number): string {
    return `${this.#qualified(queue)}:w${rung}`;
  }

  /** The queue that a Kestrel queue belongs to, if it is one of this namespace. */
  queueOf(kestrelName: string): string | undefined {
    let rung: number | undefined;
    const queue = !kestrelName.startsWith(this.#prefix)
      ? kestrelName
      : kestrelName.slice(this.#prefix.length).replace(/:[:cd]|:w(\d+)$/g, (code, digits) => {
          if (digits) rung = Number(digits);
          return UNESCAPES[code] ?? '';
        });
    if (!QUEUE_NAME.test(queue) || this.#escape(queue).length > LONGEST_READY_NAME) return undefined;
    return kestrelName === (rung === undefined ? this.ready(queue) : this.rung(queue, rung)) ? queue : undefined;
  }

  #qualified(queue: string): string {
    const name = this.#escape(queue);
    if (name.length > LONGEST_READY_NAME) {
      throw new RefusedError(`Queue "${queue}" is longer than Kestrel's ${LONGEST_NAME} characters once escaped`);
    }
    return name;
  }

  #escape(queue: string): string {
    return this.#prefix + queue.replace(/::|[:.]/g, (text) => ESCAPES[text] as string);
  }
}
