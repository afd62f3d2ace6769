import type { RegistryTable } from '@ackord/core';

/** The version of the stored format. The scripts have it too, in lib/state.lua. */
export const FORMAT = '1';

/** In the order in which the scripts expect them. */
const QUEUE_KEYS = ['data', 'ready', 'ids', 'delayed', 'leases', 'lines'];

/** The names of one namespace's keys. A queue's name is their hash tag, so its keys share a cluster slot. */
export class Keys {
  readonly #prefix: string;

  constructor(keyPrefix: string, namespace: string) {
    this.#prefix = `${keyPrefix}ackord:${namespace}:`;
  }

  of(queue: string, name: string): string {
    return `${this.#prefix}{${queue}}:${name}`;
  }

  queue(queue: string): string[] {
    return QUEUE_KEYS.map((name) => this.of(queue, name));
  }

  /** Only those that a plain send touches. */
  plainQueue(queue: string): string[] {
    return [this.of(queue, 'data'), this.of(queue, 'ready'), this.of(queue, 'ids')];
  }

  /** The channel of a queue's wake-ups. */
  channel(queue: string): string {
    return this.of(queue, 'data');
  }

  table({ name, queue }: RegistryTable): string {
    return queue === undefined ? `${this.#prefix}table:{${name}}` : this.of(queue, `table:${name}`);
  }

  /** Matches one key of each queue that has entries. */
  get queuePattern(): string {
    return `${this.#prefix.replace(/[\\*?[\]]/g, '\\$&')}{*}:data`;
  }

  /** The queue of a key that matches {@link queuePattern}. */
  queueOf(key: string): string {
    return key.slice(this.#prefix.length + 1, -'}:data'.length);
  }
}
