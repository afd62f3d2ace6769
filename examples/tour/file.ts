import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { defineMessage, type Outgoing, untyped } from 'ackord';

/** One line of a file: its message, or why it has none. */
export type Line = { readonly number: number } & ({ readonly message: Outgoing } | { readonly problem: string });

/** Reads JSON Lines. `{ "type": …, "body": … }` is a message of that type, and any other value an untyped one. */
export async function* readMessages(path: string): AsyncGenerator<Line> {
  let number = 0;
  for await (const line of createInterface({ input: createReadStream(path), crlfDelay: Number.POSITIVE_INFINITY })) {
    number++;
    // This also takes off a byte order mark.
    const text = line.trim();
    if (text === '') continue;
    try {
      const value = JSON.parse(text, refuseRounded);
      const isTyped = typeof value?.type === 'string' && 'body' in value;
      yield { number, message: isTyped ? defineMessage(value.type)(value.body) : untyped(value) };
    } catch (error) {
      yield { number, problem: (error as Error).message };
    }
  }
}

function refuseRounded(_key: string, value: unknown): unknown {
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) throw new Error('a number past 2^53 must be quoted');
  return value;
}
