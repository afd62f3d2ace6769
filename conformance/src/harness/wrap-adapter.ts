import type { Adapter, AdapterContext, AdapterFactory } from '@ackord/core';

/** An object that answers from `changes` where it can, and otherwise from `inner`, which may have private fields. */
export function override<T extends object>(inner: T, changes: Partial<T>): T {
  const merged: Record<string, unknown> = {};
  for (let level: object = inner; level !== Object.prototype; level = Object.getPrototypeOf(level)) {
    for (const key of Object.getOwnPropertyNames(level)) {
      const value: unknown = Reflect.get(inner, key);
      if (key !== 'constructor') merged[key] = typeof value === 'function' ? value.bind(inner) : value;
    }
  }
  return Object.assign(merged, changes) as T;
}

/** A factory whose adapters have some members replaced. */
export function wrapAdapter(
  factory: AdapterFactory,
  change: (inner: Adapter, context: AdapterContext) => Partial<Adapter>,
): AdapterFactory {
  return async (context) => {
    const inner = await factory(context);
    return override(inner, change(inner, context));
  };
}
