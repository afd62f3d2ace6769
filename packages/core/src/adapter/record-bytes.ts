import { isUtf8 } from 'node:buffer';
import { newId } from '../id.ts';
import type { StoredRecord } from './contract.ts';

const ID_LENGTH = 36;
const JOINED_START = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\[/;

/** A record as one line of text, for a store that keeps a single value: the id, the envelope, a tab and the body. */
export function joinRecord({ id, envelope, body }: StoredRecord): string {
  return `${id}${envelope}\t${body}`;
}

/** The reverse of {@link joinRecord}. Anything else comes back whole, as a record with an empty envelope and a new id. */
export function splitRecord(stored: string | Buffer): StoredRecord {
  const text = typeof stored === 'string' ? stored : isUtf8(stored) ? stored.toString() : '';
  const tab = text.indexOf('\t', ID_LENGTH);
  if (tab < 0 || !JOINED_START.test(text)) {
    return { id: newId(Date.now()), envelope: '', body: Buffer.from(stored).toString('base64') };
  }
  // A plain slice would keep the whole text in memory for as long as a handler kept the id.
  const id = ` ${text.slice(0, ID_LENGTH)}`.slice(1);
  return { id, envelope: text.slice(ID_LENGTH, tab), body: text.slice(tab + 1) };
}
