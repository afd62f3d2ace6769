/**
 * - `malformed`: Kestrel hangs up without a word.
 * - `illegal`: a request that can never be served.
 * - `conflict`: it clashes with the reads that the connection holds.
 * - `unavailable`: the server's status forbids it, or the server failed.
 */
export type RefusalKind = 'malformed' | 'illegal' | 'conflict' | 'unavailable';

/** A request that ends its connection. Each protocol has its own way to say so. */
export class Refusal extends Error {
  readonly kind: RefusalKind;

  constructor(kind: RefusalKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Reads a signed 32-bit integer, as Kestrel does. */
export function toInt32(text: string): number | undefined {
  const value = /^[+-]?\d+$/.test(text) ? Number(text) : Number.NaN;
  return value === (value | 0) ? value | 0 : undefined;
}

export function requireInt32(text: string, what: string): number {
  const value = toInt32(text);
  if (value === undefined) throw new Refusal('malformed', `${what} is not a 32-bit integer`);
  return value;
}
