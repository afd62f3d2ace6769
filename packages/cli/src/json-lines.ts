import { describeError, InvalidMessageError, LIMITS, LimitError } from '@ackord/core';

/** Leaves room for spaces and escapes that the stored body will not have. */
const LONGEST_LINE = 2 * LIMITS.messageBytes;
const LINE_FEED = 0x0a;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d+)(\.\d+)?([eE][+-]?\d+)?/g;
/** Takes off a byte order mark, and throws where it would otherwise change a character. */
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** One line that is not blank: its value, or why it has none. */
export type Line = { readonly number: number; readonly value?: unknown; readonly error?: Error };

/** `JSON.parse`, except that an integer which it would round is refused. */
export function parseExactly(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (cause) {
    throw new InvalidMessageError(`It is not JSON: ${describeError(cause)}`, { cause });
  }
  if (!/\d{16}/.test(text)) return value;
  for (const [, whole, fraction = '', exponent] of text.matchAll(STRING_OR_NUMBER)) {
    if (whole === undefined || exponent || /[1-9]/.test(fraction)) continue;
    if (Number.isFinite(Number(whole)) && BigInt(Number(whole)) === BigInt(whole)) continue;
    throw new InvalidMessageError(`The integer ${whole.slice(0, 40)} would be rounded. Put it in quotes`);
  }
  return value;
}

/** Reads JSON Lines as they arrive, a chunk's worth at a time. It ends with the first line that has an error. */
export async function* readJsonLines(input: AsyncIterable<Buffer>, fromLine = 1): AsyncGenerator<Line[]> {
  let number = 1;
  let unfinished: Buffer[] = [];
  let unfinishedBytes = 0;
  const finishLine = (lines: Line[], end: Buffer) => {
    const bytes = unfinished.length > 0 ? Buffer.concat([...unfinished, end]) : end;
    const line = number < fromLine ? undefined : readLine(bytes, number);
    number++;
    if (unfinished.length > 0) [unfinished, unfinishedBytes] = [[], 0];
    if (line) lines.push(line);
    return !line?.error;
  };

  for await (const chunk of input) {
    const lines: Line[] = [];
    let start = 0;
    for (let end = chunk.indexOf(LINE_FEED); end >= 0; end = chunk.indexOf(LINE_FEED, start)) {
      if (!finishLine(lines, chunk.subarray(start, end))) return yield lines;
      start = end + 1;
    }
    unfinished.push(chunk.subarray(start));
    unfinishedBytes += chunk.length - start;
    if (unfinishedBytes > LONGEST_LINE) {
      return yield [...lines, { number, error: new LimitError('It is past the limit of 16 MiB a message') }];
    }
    yield lines;
  }
  const last: Line[] = [];
  finishLine(last, Buffer.alloc(0));
  yield last;
}

function readLine(bytes: Buffer, number: number): Line | undefined {
  let text: string;
  try {
    text = utf8.decode(bytes).trim();
  } catch (cause) {
    return { number, error: new InvalidMessageError('It is not UTF-8 text. Save the file as UTF-8', { cause }) };
  }
  try {
    return text === '' ? undefined : { number, value: parseExactly(text) };
  } catch (error) {
    return { number, error: error as Error };
  }
}
