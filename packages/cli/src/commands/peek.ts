import type { Message, MessageState, Queue } from '@ackord/core';
import { type Command, Option } from 'commander';
import { integer } from '../flags.ts';
import { plain, table, toJson } from '../output.ts';
import { backendCommand, withSession } from '../session.ts';

const LONGEST_BODY = 80;

interface PeekFlags {
  limit: number;
  state: MessageState | 'dead';
}

export function addPeekCommand(program: Command): void {
  const states = ['ready', 'delayed', 'active', 'dead'];
  backendCommand(program, 'peek <queue>', 'show the first messages of a queue, and leave them there')
    .option('--limit <number>', 'how many, up to 1000', integer(1), 10)
    .addOption(new Option('--state <state>', 'which messages').choices(states).default('ready'))
    .action((name: string, flags: PeekFlags, command: Command) =>
      withSession(command, async ({ queue, print }) => {
        const messages = await first(queue(name), flags);
        print(messages, () => (messages.length > 0 ? describe(messages) : `${name} has no ${flags.state} message.`));
      }),
    );
}

async function first(queue: Queue, { state, limit }: PeekFlags): Promise<readonly Message[]> {
  if (state === 'ready') return queue.peek({ limit });
  if (state !== 'dead') return (await queue.list({ state, limit })).messages;
  const letters: Message[] = [];
  for await (const letter of queue.dead.list()) if (letters.push(letter) >= limit) break;
  return letters;
}

function describe(messages: readonly Message[]): string {
  const rows = messages.map(({ id, type, attempt, dueAt, body, failure }) => {
    const cause = failure ? [plain(failure.error?.message ?? failure.reason, LONGEST_BODY)] : [];
    return [
      id,
      type ?? '-',
      attempt,
      (failure?.at ?? dueAt).toISOString(),
      plain(toJson(body), LONGEST_BODY),
      ...cause,
    ];
  });
  return table(
    ['ID', 'TYPE', 'ATTEMPT', ...(messages[0]?.failure ? ['DIED', 'BODY', 'ERROR'] : ['DUE', 'BODY'])],
    rows,
  );
}
