import { sep } from 'node:path';

/** The longest file name on common file systems. */
export const MAX_NAME_BYTES = 255;

// A name is one field of a request line, and a file name with no dot or separator, so it cannot leave the folder.
const FORBIDDEN = /[\0\n\r ./~\u0100-\uffff]/;

/** Names are the bytes on the wire, one character each. */
export function isQueueName(name: string): boolean {
  return name !== '' && !FORBIDDEN.test(name) && !name.includes(sep) && Buffer.byteLength(name) <= MAX_NAME_BYTES;
}

/** The queue whose sets are copied to `name`, if that is a fanout child. */
export function parentOf(name: string): string | undefined {
  const plus = name.indexOf('+');
  return plus < 0 ? undefined : name.slice(0, plus);
}
