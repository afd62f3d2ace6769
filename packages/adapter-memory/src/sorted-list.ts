/** Short enough that moving a chunk's items costs about as much as finding the chunk. */
const CHUNK_SIZE = 256;

/**
 * A sorted set, kept as a list of short arrays. Adding at the back and deleting at the front take constant time, and
 * anything else two binary searches. No two items may compare equal, and an item's key must not change while it is in.
 */
export class SortedList<Key, Item extends Key = Key> {
  size = 0;
  readonly #compare: (a: Key, b: Key) => number;
  /** None is empty. */
  readonly #chunks: Item[][] = [];
  /** How many slots at the start of the first chunk are spent. Skipping them is far cheaper than `shift`. */
  #spent = 0;

  constructor(compare: (a: Key, b: Key) => number) {
    this.#compare = compare;
  }

  first(): Item | undefined {
    return this.size === 0 ? undefined : (this.#chunks[0] as Item[])[this.#spent];
  }

  add(item: Item): void {
    const chunks = this.#chunks;
    if (this.size++ === 0) {
      chunks.push([item]);
    } else if (this.#compare(item, last(last(chunks))) > 0) {
      if (last(chunks).length < CHUNK_SIZE) last(chunks).push(item);
      else chunks.push([item]);
    } else {
      const index = this.#chunkOf(item);
      const chunk = chunks[index] as Item[];
      chunk.splice(this.#indexIn(chunk, item), 0, item);
      if (chunk.length > CHUNK_SIZE) chunks.splice(index + 1, 0, chunk.splice(CHUNK_SIZE / 2));
    }
  }

  /** Takes out an item, which must be in the list. */
  delete(item: Item): void {
    this.size--;
    const front = this.#chunks[0] as (Item | undefined)[];
    if (front[this.#spent] === item) {
      front[this.#spent++] = undefined;
      if (this.#spent < front.length) return;
      this.#chunks.shift();
      this.#spent = 0;
      return;
    }
    const index = this.#chunkOf(item);
    const chunk = this.#chunks[index] as Item[];
    if (chunk.length === 1) this.#chunks.splice(index, 1);
    else chunk.splice(this.#indexIn(chunk, item), 1);
  }

  /** The items in order, from the first that is not below `key`. The list must not change meanwhile. */
  *from(key?: Key): Generator<Item, undefined> {
    this.#dropSpent();
    const start = key === undefined ? 0 : this.#chunkOf(key);
    for (let index = start; index < this.#chunks.length; index++) {
      const chunk = this.#chunks[index] as Item[];
      yield* key !== undefined && index === start ? chunk.slice(this.#indexIn(chunk, key)) : chunk;
    }
  }

  countBelow(key: Key): number {
    const index = this.#chunkOf(key);
    const before = this.#chunks.slice(0, index).reduce((count, chunk) => count + chunk.length, 0);
    return before + this.#indexIn(this.#chunks[index] ?? [], key);
  }

  #dropSpent(): void {
    if (this.#spent > 0) this.#chunks[0]?.splice(0, this.#spent);
    this.#spent = 0;
  }

  #chunkOf(key: Key): number {
    this.#dropSpent();
    return firstWhere(this.#chunks, (chunk) => this.#compare(last(chunk), key) >= 0);
  }

  #indexIn(chunk: Item[], key: Key): number {
    return firstWhere(chunk, (item) => this.#compare(item, key) >= 0);
  }
}

function last<Item>(items: Item[]): Item {
  return items[items.length - 1] as Item;
}

/** Binary search for the point from which `holds` is true. */
function firstWhere<Item>(items: Item[], holds: (item: Item) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(items[middle] as Item)) high = middle;
    else low = middle + 1;
  }
  return low;
}
