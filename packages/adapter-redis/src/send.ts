import type { NewRecord, RecordResult, SendResults, SendToken } from '@ackord/core';
import { describe, entriesOf, isPlain, type NewEntry } from './records.ts';
import type { Store } from './store.ts';

const STORED: RecordResult = { status: 'stored' };

export async function send(
  { main, keys }: Store,
  queue: string,
  records: readonly NewRecord[],
  { sender, sequence }: SendToken,
  signal?: AbortSignal,
): Promise<SendResults> {
  const entries = entriesOf(records);
  const token = keys.of(queue, `sender:${sender}`);
  if (entries.every(({ record }) => isPlain(record))) {
    const args = [String(sequence)];
    for (const { lastId, from, count, priority, text } of entries)
      args.push(`${lastId} ${from} ${count} ${text.length} ${priority}`, `${count}`, `${priority}`, text);
    await main.runDurably('send-plain', [...keys.plainQueue(queue), token], args, signal);
    return undefined;
  }

  const args = [sequence, ...describe(entries)];
  const reply = await main.runDurably<Buffer>('send', [...keys.queue(queue), token], args, signal);
  if (reply.length === 0) return undefined;
  const results = records.map(() => STORED as RecordResult);
  for (const duplicate of reply.toString().split('\n')) {
    const [number, id = ''] = duplicate.split(' ');
    const { position, record } = entries[Number(number) - 1] as NewEntry;
    results[position] = { status: record.unique?.onDuplicate === 'keep' ? 'existing' : 'replaced', id };
  }
  return results;
}
