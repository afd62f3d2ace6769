import { inspect, isDeepStrictEqual } from 'node:util';

/** An upper bound on time was missed. */
export class Late extends Error {}

export function show(value: unknown): string {
  return inspect(value, { depth: 5, maxArrayLength: 30, maxStringLength: 120, breakLength: Infinity, compact: true });
}

export function check(holds: unknown, expected: string, seen: unknown): asserts holds {
  if (!holds) throw new Error(`expected ${expected}, but saw ${show(seen)}`);
}

export function equal(seen: unknown, expected: unknown, what: string): void {
  if (isDeepStrictEqual(seen, expected)) return;
  if (Array.isArray(seen) && Array.isArray(expected) && show(seen).length + show(expected).length > 400) {
    const differs = seen.findIndex((item, index) => !isDeepStrictEqual(item, expected[index]));
    const from = differs < 0 ? seen.length : differs;
    const part = (items: unknown[]) => `${items.length} items with ${show(items.slice(from, from + 3))} at ${from}`;
    throw new Error(`expected ${what} to be ${part(expected)}, but saw ${part(seen)}`);
  }
  throw new Error(`expected ${what} to be ${show(expected)}, but saw ${show(seen)}`);
}

/** Compares only the fields that `expected` has. */
export function like(seen: object | undefined, expected: object, what: string): void {
  const fields = seen && Object.fromEntries(Object.keys(expected).map((key) => [key, Reflect.get(seen, key)]));
  equal(fields, expected, what);
}

export function between(seen: number | undefined, low: number, high: number, what: string): void {
  check(seen !== undefined && seen >= low && seen <= high, `${what} to be from ${low} to ${high}`, seen);
}

/** Every expected item exactly once, in any order. Counts what is lost, doubled and foreign. */
export function onceEach<T>(seen: readonly T[], expected: readonly T[], what: string): void {
  const wanted = new Set(expected);
  const met = new Set<T>();
  const duplicates = seen.filter((item) => met.has(item) || !met.add(item));
  const faults = Object.entries({
    missing: expected.filter((item) => !met.has(item)),
    duplicated: duplicates,
    unexpected: [...met].filter((item) => !wanted.has(item)),
  }).filter(([, items]) => items.length > 0);
  if (faults.length === 0) return;
  const found = faults.map(([fault, items]) => `${items.length} ${fault} ${show(items.slice(0, 10))}`).join(', ');
  throw new Error(`expected ${what} exactly once each (${expected.length}), but saw ${found}`);
}

/** Runs `action`, which must throw or reject with that class, and returns the error. */
export async function fails<E extends Error>(
  action: () => unknown,
  kind: abstract new (...args: never[]) => E,
  what: string,
): Promise<E> {
  let seen: unknown;
  try {
    seen = { returned: await action() };
  } catch (error) {
    if (error instanceof kind) return error;
    seen = String(error);
  }
  throw new Error(`expected ${what} to fail with ${kind.name}, but saw ${show(seen)}`);
}

/** `count` labels: `m0`, `m1` and so on. */
export function labels(count: number, prefix = 'm'): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}${index}`);
}

/** Runs `count` of something at once. */
export function times<T>(count: number, make: (index: number) => Promise<T>): Promise<T[]> {
  return Promise.all(Array.from({ length: count }, (_, index) => make(index)));
}
