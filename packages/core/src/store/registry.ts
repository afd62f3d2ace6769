import type { RegistryChange, RegistryTable } from '../adapter/capabilities.ts';
import { FormatError, StoreError } from '../errors.ts';
import type { Store } from './store.ts';

const VERSION = 1;
const MOST_ROUNDS = 100;

/** A registry value as it is stored: the JSON text `[version, value]`. */
export function packValue(value: unknown): string {
  return JSON.stringify([VERSION, value]);
}

export function unpackValue<Value>(text: string): Value {
  const [version, value] = JSON.parse(text);
  if (version === VERSION) return value;
  throw new FormatError(`A registry value has format version ${version}, and this release reads version ${VERSION}`);
}

/** One table of a store's registry. Each call tries once, unless it says otherwise. */
export class Table {
  readonly store: Store;
  readonly #table: RegistryTable;
  readonly #registry;

  /** Throws `UnsupportedError`, naming `use`, if the store has no registry. */
  constructor(store: Store, table: RegistryTable, use: string) {
    this.store = store;
    this.#table = table;
    this.#registry = store.require('registry', use);
  }

  read(keys: readonly string[]): Promise<(string | undefined)[]> {
    return this.store.call(`read ${this.#table.name}`, (signal) => this.#registry.read(this.#table, keys, signal));
  }

  list(): Promise<Map<string, string>> {
    return this.store.call(`list ${this.#table.name}`, (signal) => this.#registry.list(this.#table, signal));
  }

  /** As `list`, through an outage. */
  listPatiently(since?: number): Promise<Map<string, string>> {
    return this.store.persist(`list ${this.#table.name}`, (signal) => this.#registry.list(this.#table, signal), since);
  }

  swap(changes: readonly RegistryChange[]): Promise<boolean[]> {
    return this.store.call(`change ${this.#table.name}`, (signal) => this.#registry.swap(this.#table, changes, signal));
  }

  /** Sets a key to what `next` makes of its value, through races and outages. Resolves to the value that it had. */
  update(key: string, next: (current: string | undefined) => string | undefined): Promise<string | undefined> {
    return this.store.persist(`change ${this.#table.name}`, async (signal) => {
      for (let round = 0; round < MOST_ROUNDS; round++) {
        const [expected] = await this.#registry.read(this.#table, [key], signal);
        const value = next(expected);
        if (value === expected) return expected;
        const [made] = await this.#registry.swap(this.#table, [{ key, expected, value }], signal);
        if (made) return expected;
      }
      throw new StoreError(`Others kept changing "${key}" in ${this.#table.name}`);
    });
  }
}
