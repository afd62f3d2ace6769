import { describeError, hidePasswords } from '@ackord/core';

export const EXIT = { failed: 1, usage: 2 } as const;

const USAGE_CODES = ['USAGE', 'INVALID_MESSAGE', 'LIMIT', 'UNSUPPORTED'];

/** Text from a message, safe for a terminal: one line, with control characters spelled out. */
export function plain(text: string, most = Number.POSITIVE_INFINITY): string {
  const spell = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const shown = text.length > most ? `${text.slice(0, most - 1).toWellFormed()}…` : text;
  return shown.replaceAll('\n', '\\n').replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, spell);
}

export function toJson(value: unknown): string {
  return plain(JSON.stringify(value, (_, field) => (field instanceof Uint8Array ? bytesAsJson(field) : field)));
}

function bytesAsJson(bytes: Uint8Array): { base64: string } {
  return { base64: Buffer.from(bytes).toString('base64') };
}

export function figure(count: number): string {
  return count.toLocaleString('en-US');
}

export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Aligned columns, with numbers to the right. */
export function table(header: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  const cells = [header, ...rows].map((row) =>
    row.map((cell) => (typeof cell === 'number' ? figure(cell) : plain(cell))),
  );
  const widths = header.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const pad = (cell: string, column: number) =>
    typeof rows[0]?.[column] === 'number' ? cell.padStart(widths[column] ?? 0) : cell.padEnd(widths[column] ?? 0);
  return cells.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

/** Prints an error, and returns the exit code for it. */
export function printFailure(error: unknown, asJson: boolean | undefined): number {
  const { code, details } = Object(error);
  const message = hidePasswords(describeError(error));
  if (asJson) console.log(toJson({ ...details, error: { code, message } }));
  console.error(
    `error: ${message
      .split('\n')
      .map((line) => plain(line))
      .join('\n')}`,
  );
  return USAGE_CODES.includes(code) ? EXIT.usage : EXIT.failed;
}
