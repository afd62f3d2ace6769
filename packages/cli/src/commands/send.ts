import { open } from 'node:fs/promises';
import {
  BatchError,
  defineMessage,
  describeError,
  type ItemResult,
  type Outgoing,
  type Producer,
  type SendOptions,
  UsageError,
  untyped,
} from '@ackord/core';
import { type Command, InvalidArgumentError } from 'commander';
import { duration, integer } from '../flags.ts';
import { type Line, parseExactly, readJsonLines } from '../json-lines.ts';
import { counted } from '../output.ts';
import { Progress } from '../progress.ts';
import { backendCommand, interruption, withSession } from '../session.ts';

interface SendFlags {
  type?: string;
  file?: string;
  fromLine?: number;
  delay?: number;
  ttl?: number;
  priority?: number;
  group?: string;
  header?: Record<string, string>;
}

const CHUNK_BYTES = 256 * 1024;

export function addSendCommand(program: Command): void {
  backendCommand(program, 'send <queue> [json]', 'send one message, or one for each line of a file or standard input')
    .option('--type <type>', 'the type of the messages (default: untyped)')
    .option('--file <path>', 'JSON Lines, one body a line; - is standard input')
    .option('--from-line <number>', 'start at this line, to go on after a failure', integer(1))
    .option('--delay <duration>', 'run after this long, such as 5m', duration)
    .option('--ttl <duration>', 'make it a dead letter if it has not started by then', duration)
    .option('--priority <number>', 'from -100 to 100; higher goes first', integer(-100))
    .option('--group <name>', 'run one at a time, in order, with the rest of this group')
    .option('--header <name=value>', 'add a header (repeatable)', header)
    .addHelpText('after', `\nExample:\n  ackord send emails '{"to":"new@example.com"}' --type email --delay 5m`)
    .action(async (queue: string, json: string | undefined, flags: SendFlags, command: Command) => {
      const { type, file, delay, ttl, priority, group, header: headers } = flags;
      const given = Object.entries({ delay, ttl, priority, group, headers }).filter(([, value]) => value !== undefined);
      const options: SendOptions | undefined = given.length > 0 ? Object.fromEntries(given) : undefined;
      const define = type === undefined ? untyped : defineMessage(type);
      const make = (body: unknown) => define(body, options);
      if (json === undefined) return sendLines(command, queue, await openInput(file), make, flags.fromLine ?? 1);
      if (file !== undefined) throw new UsageError('Give either a JSON body or --file, not both');
      const message = make(parseExactly(json));
      await withSession(command, async ({ client, print }) => {
        const result = await client.producer(queue).send(message);
        print(result, () => `Sent ${result.id} to ${queue}`);
      });
    });
}

function header(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Expected name=value.');
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}

interface Input {
  readonly stream: NodeJS.ReadableStream & AsyncIterable<Buffer> & { destroy(): void };
  /** How much of it has been read, if its size is known. */
  share(): number | undefined;
}

async function openInput(file: string | undefined): Promise<Input> {
  if (file === undefined && process.stdin.isTTY)
    throw new UsageError('Give a JSON body, --file, or lines through a pipe');
  if (file === undefined || file === '-') return { stream: process.stdin, share: () => undefined };
  try {
    const handle = await open(file);
    const stat = await handle.stat();
    if (stat.isDirectory()) throw new Error('it is a folder');
    const stream = handle.createReadStream({ highWaterMark: CHUNK_BYTES });
    return { stream, share: () => (stat.size > 0 ? stream.bytesRead / stat.size : undefined) };
  } catch (cause) {
    throw new UsageError(`Cannot read ${file}: ${describeError(cause)}`, { cause });
  }
}

/** Which lines were stored, so that after a failure the user knows where to go on. */
class Ledger {
  sent = 0;
  failure: { readonly number: number; readonly error: Error } | undefined;
  /** First and last line of each run, which may have blank lines within it. */
  readonly stored: [number, number][] = [];
  readonly unknown: [number, number][] = [];
  #lastRuns: [number, number][] | undefined;

  record(number: number, error: Error | undefined): void {
    if (error) this.failure ??= { number, error };
    else this.sent++;
    const runs = error ? ('fate' in error && error.fate === 'unknown' ? this.unknown : undefined) : this.stored;
    const run = runs === this.#lastRuns ? runs?.at(-1) : undefined;
    if (run) run[1] = number;
    else runs?.push([number, number]);
    this.#lastRuns = runs;
  }

  describe(): string {
    const list = (runs: [number, number][]) => runs.map(([a, b]) => (a === b ? a : `${a} to ${b}`)).join(', ');
    const stored =
      this.sent === 0
        ? 'No line was stored'
        : `Stored ${this.sent === 1 ? 'line' : 'lines'} ${list(this.stored)} (${counted(this.sent, 'message')})`;
    return this.unknown.length === 0
      ? `${stored}.`
      : `${stored}. Lines ${list(this.unknown)} may have been stored too.`;
  }
}

async function sendLines(
  command: Command,
  queue: string,
  input: Input,
  make: (body: unknown) => Outgoing,
  fromLine: number,
) {
  await withSession(command, async ({ client, print }) => {
    const producer = client.producer(queue);
    const ledger = new Ledger();
    const signal = interruption();
    signal.addEventListener('abort', () => input.stream.destroy());
    let readError: unknown;
    await Progress.during('Sending', async (progress) => {
      // The next chunk is parsed while the last is being stored, but sent only if that went well.
      let inFlight = Promise.resolve();
      try {
        for await (const lines of readJsonLines(input.stream, fromLine)) {
          await inFlight;
          if (ledger.failure) break;
          inFlight = store(producer, lines, make, ledger).then(() => {
            progress.show(ledger.sent, input.share());
            if (ledger.failure) input.stream.destroy();
          });
        }
      } catch (error) {
        readError = signal.aborted ? new Error('Interrupted') : error;
      }
      await inFlight;
    });
    const { sent, stored, unknown, failure } = ledger;
    if (!failure && !readError) return print({ sent }, () => `Sent ${counted(sent, 'message')} to ${queue}`);
    const cause = failure?.error ?? readError;
    const error = new Error(
      `${failure ? `Line ${failure.number}: ` : ''}${describeError(cause)}\n${ledger.describe()}`,
    );
    throw Object.assign(error, { code: Object(cause).code, details: { sent, line: failure?.number, stored, unknown } });
  });
}

async function store(producer: Producer, lines: readonly Line[], make: (body: unknown) => Outgoing, ledger: Ledger) {
  const messages = lines.filter((line) => !line.error).map((line) => make(line.value));
  const results: readonly Partial<ItemResult>[] = await producer
    .sendBatch(messages)
    .catch((error) => (error instanceof BatchError ? error.results : messages.map(() => ({ error }))));
  for (const [index, line] of lines.entries()) ledger.record(line.number, line.error ?? results[index]?.error);
}
