import { createHash, timingSafeEqual } from 'node:crypto';

const digest = (secret: string | Buffer) => createHash('sha256').update(secret).digest();

/** Compares in constant time. With no password set, anything passes. */
export function isPassword(expected: string | undefined, given: Buffer): boolean {
  return expected === undefined || timingSafeEqual(digest(expected), digest(given));
}
