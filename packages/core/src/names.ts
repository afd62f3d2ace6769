import { hash } from 'node:crypto';
import { LimitError, UsageError } from './errors.ts';
import { LIMITS } from './limits.ts';
import { show } from './options.ts';

const DEAD = ':dead';

/** The queue that takes the dead letters of `queue`, unless a consumer names another. */
export function deadQueueOf(queue: string): string {
  return queue + DEAD;
}

/** The queue whose dead letters `queue` holds, or `queue` itself. */
export function liveQueueOf(queue: string): string {
  return queue.length > DEAD.length && queue.endsWith(DEAD) ? queue.slice(0, -DEAD.length) : queue;
}

/** Returns a valid queue name, and throws for any other. */
export function checkQueueName(queue: string, name = 'A queue name'): string {
  const live = typeof queue === 'string' ? liveQueueOf(queue) : '';
  const rule = `1 to ${LIMITS.queueNameLength} letters, digits and _ - . : without "::"`;
  if (live.length > LIMITS.queueNameLength) throw new LimitError(`${name} is limited to ${rule}; got ${show(queue)}`);
  if (/^[\w.:-]+$/.test(live) && !live.includes('::')) return queue;
  throw new UsageError(`${name} must be ${rule}, not ${show(queue)}`);
}

/** Returns a valid message type, and throws for any other. */
export function checkType(type: string): string {
  if (typeof type === 'string' && type.length > LIMITS.typeLength) {
    throw new LimitError(`A message type is limited to ${LIMITS.typeLength} characters; got ${show(type)}`);
  }
  if (typeof type === 'string' && type.isWellFormed() && /^[^\p{Cc}/]+(\/[^\p{Cc}/]+)*$/u.test(type)) return type;
  throw new UsageError(`A message type must be printable text, with "/" only between its parts, not ${show(type)}`);
}

/** A type and its ancestors, nearest first: `a/b/c`, `a/b`, `a`. */
export function* lineageOf(type: string): Generator<string> {
  for (let end = type.length; end > 0; end = type.lastIndexOf('/', end - 1)) yield type.slice(0, end);
}

/** Returns a valid group, unique key or schedule id, and throws for any other. */
export function checkKey(key: unknown, name: string): string {
  if (typeof key !== 'string' || key === '')
    throw new UsageError(`${name} must be a non-empty string, not ${show(key)}`);
  if (key.length > LIMITS.keyLength)
    throw new LimitError(`${name} is past the limit of ${LIMITS.keyLength} characters`);
  return key;
}

/** Any text as a key that every store can hold. Different texts give different keys. */
export function storeKeyOf(text: string): string {
  if (/^[\w.:-]{1,200}$/.test(text)) return text;
  // UTF-8 would turn every lone surrogate into the same character.
  return text.isWellFormed() ? `#${hash('sha256', text)}` : `##${hash('sha256', JSON.stringify(text))}`;
}
