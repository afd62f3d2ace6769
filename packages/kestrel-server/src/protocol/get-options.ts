import { Refusal, requireInt32, toInt32 } from './refusal.ts';

/** What the key of a get asks for. */
export interface Get {
  readonly name: string;
  /** What to do first with the connection's oldest open read. */
  readonly settle: 'close' | 'abort' | undefined;
  readonly read: 'remove' | 'open' | 'peek' | undefined;
  readonly waitMs: number;
  /** Leases the item that this opens, and sets the length of the connection's lease. 0 for neither. */
  readonly leaseMs: number;
  /** An item that has lapsed twice lapses again only if the connection is heard from after this opens it. */
  readonly asksProof?: boolean;
}

/** Unknown options are ignored, as in Kestrel. */
export function parseGet(key: string): Get {
  const [name = '', ...options] = key.split('/');
  let waitMs = 0;
  let leaseMs = 0;
  for (const option of options) {
    if (option.startsWith('t=')) waitMs = requireInt32(option.slice(2), 't');
    if (!option.startsWith('lease=')) continue;
    leaseMs = toInt32(option.slice(6)) ?? 0;
    if (leaseMs <= 0) throw new Refusal('illegal', 'lease is not a positive 32-bit integer');
  }
  const [open, close, abort, peek] = ['open', 'close', 'abort', 'peek'].map((flag) => options.includes(flag));
  const asksProof = options.includes('proof');
  if (name === '') throw new Refusal('illegal', 'no queue name');
  if (((peek || abort) && (open || close)) || (peek && abort)) throw new Refusal('illegal', 'options conflict');
  if (abort) return { name, settle: 'abort', read: undefined, waitMs, leaseMs };
  if (open) return { name, settle: close ? 'close' : undefined, read: 'open', waitMs, leaseMs, asksProof };
  if (close) return { name, settle: 'close', read: undefined, waitMs, leaseMs };
  return { name, settle: undefined, read: peek ? 'peek' : 'remove', waitMs, leaseMs };
}
