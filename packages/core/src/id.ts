import { randomFillSync } from 'node:crypto';

const HEX = Array.from({ length: 0x1000 }, (_, value) => value.toString(16).padStart(3, '0'));
const COUNTER_END = 0x1000000;
const random = Buffer.alloc(4096);
let randomUsed = random.length;

let millisecond = -1;
let prefix = '';
let counter = 0;

function randomHex(bytes: number): string {
  if (randomUsed + bytes > random.length) {
    randomFillSync(random);
    randomUsed = 0;
  }
  randomUsed += bytes;
  return random.toString('hex', randomUsed - bytes, randomUsed);
}

/**
 * A UUIDv7. Each millisecond draws its random bits once and counts upwards from them (RFC 9562, method 2), which is
 * several times faster than drawing for every id, and sorts a process's ids in the order they were made.
 */
export function newId(now: number): string {
  if (now !== millisecond || ++counter === COUNTER_END) {
    millisecond = now;
    const time = Math.floor(now).toString(16).padStart(12, '0');
    const bits = randomHex(10);
    const variant = '89ab'[Number.parseInt(bits.charAt(3), 16) % 4];
    const parts = [
      time.slice(0, 8),
      time.slice(8),
      `7${bits.slice(0, 3)}`,
      variant + bits.slice(4, 7),
      bits.slice(7, 13),
    ];
    prefix = parts.join('-');
    counter = Number.parseInt(bits.slice(14), 16) >> 1;
  }
  return `${prefix}${HEX[counter >> 12]}${HEX[counter & 0xfff]}`;
}
