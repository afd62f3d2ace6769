import { type Duration, parseDuration } from '@ackord/core';
import { InvalidArgumentError } from 'commander';

/** Reads a flag that is a whole number of at least `min`. */
export function integer(min: number): (text: string) => number {
  return (text) => {
    if (/^-?\d{1,15}$/.test(text) && Number(text) >= min) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number of at least ${min}.`);
  };
}

/** Reads a flag that is a duration, as milliseconds. A bare number is refused, since its unit would be a guess. */
export function duration(text: string): number {
  try {
    return text === '0' ? 0 : parseDuration(text as Duration);
  } catch {
    throw new InvalidArgumentError('Expected a number with a unit (ms, s, m, h or d), such as 30s, up to 100 years.');
  }
}

/** Gathers a flag that may be given several times. */
export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}
