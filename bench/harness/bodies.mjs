import { randomBytes } from 'node:crypto';

/** Returns `bodyOf(n)`: a JSON object of about `bytes` bytes, numbered `n`, whose bulk is random text. */
export function bodyMaker(bytes) {
  const shape =
    bytes < 100
      ? (n, noise) => ({ n, t: noise })
      : (n, noise) => ({ n, to: `user${n}@example.com`, template: 'welcome', urgent: n % 2 === 0, token: noise });
  const length = Math.max(0, bytes - JSON.stringify(shape(10_000, '')).length);
  const offsets = 2 ** 18;
  const pool = randomBytes(offsets + length).toString('base64url');
  return (n) => {
    const from = (n * 7919) % offsets;
    return shape(n, pool.slice(from, from + length));
  };
}
