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
    for (const { label, count, record, text } of entries) args.push(label, `${count}`, `${record.priority ?? 0}`, text);
    await main.runDurably('send-plain', [...keys.plainQueue(queue), token], args, signal);
    return undefined;
  }

  const args = [sequence, ...describe(entries)];
  const reply = await main.runDurably<Buffer>('send', [...keys.queue(queue), token], args, signal);
  if (reply.length === 0) return undefined;
  const results = records.map(() => STORED as RecordResult);
  for (const [number, status, id] of JSON.parse(reply.toString()) as [number, 'replaced' | 'existing', string][]) {
    results[(entries[number - 1] as NewEntry).position] = { status, id };
  }
  return results;
}
