import type { MessageState } from '../adapter/capabilities.ts';
import { UsageError } from '../errors.ts';
import type { Message } from '../message/message.ts';
import { checkChoice, checkInteger, checkOptions, checkWhere, show } from '../options.ts';
import { readPage } from './browse.ts';
import type { Place } from './place.ts';

const STATES: readonly MessageState[] = ['active', 'ready', 'delayed'];

/** A message that was looked up. */
export interface ListedMessage extends Message {
  readonly state: MessageState;
}

/** Options of `queue.list`. */
export interface ListOptions {
  /** By default, the active ones, then the ready, then the delayed. */
  readonly state?: MessageState | undefined;
  /** Runs in this process, on every message up to the end of the page. */
  readonly where?: ((message: ListedMessage) => boolean) | undefined;
  /** The most messages on the page, up to 1,000. Default 100. */
  readonly limit?: number | undefined;
  /** The `cursor` of the page before. */
  readonly cursor?: string | undefined;
}

/** One page of a queue. */
export interface MessagePage {
  readonly messages: readonly ListedMessage[];
  /** Present if there may be more. */
  readonly cursor: string | undefined;
}

/** Where a page starts: in which state, at which of the store's pages, and after which message of it. */
type Position = readonly [state: MessageState, cursor: string | null, afterId: string | null];

export async function listPage(place: Place, options: ListOptions): Promise<MessagePage> {
  checkOptions(options, ['state', 'where', 'limit', 'cursor'], 'list');
  const lookup = place.store.require('lookup', 'Listing a queue');
  const where = checkWhere(options.where);
  const limit = checkInteger(options.limit ?? 100, 'limit', 1, 1000);
  const states = options.state === undefined ? STATES : [checkChoice(options.state, 'state', STATES)];
  const messages: ListedMessage[] = [];
  let position: Position | undefined =
    options.cursor === undefined ? [states[0] as MessageState, null, null] : readCursor(options.cursor, states);

  while (position && messages.length < limit) {
    const [state, cursor, afterId]: Position = position;
    // A predicate may pass over most messages, so it gets whole pages, and a result can then end inside one.
    const max = where || afterId ? Number.POSITIVE_INFINITY : limit - messages.length;
    const { parcels, next } = await readPage(place, lookup, { state, cursor: cursor ?? undefined, max });
    const nextState: MessageState | undefined = states[states.indexOf(state) + 1];
    position = next === undefined ? nextState && [nextState, null, null] : [state, next, null];
    for (const parcel of parcels.slice(parcels.findIndex(({ id }) => id === afterId) + 1)) {
      const message = { ...place.show(parcel), state };
      if (where && !where(message)) continue;
      if (messages.push(message) < limit) continue;
      if (parcel !== parcels.at(-1)) position = [state, cursor, parcel.id];
      break;
    }
  }
  return { messages, cursor: position && Buffer.from(JSON.stringify(position)).toString('base64url') };
}

function readCursor(text: string, states: readonly MessageState[]): Position {
  try {
    const [state, ...rest] = JSON.parse(Buffer.from(text, 'base64url').toString());
    const isSound = rest.length === 2 && rest.every((part: unknown) => part === null || typeof part === 'string');
    if (isSound && states.includes(state)) return [state, rest[0], rest[1]];
  } catch {
    // Told below, like any other text that is no cursor.
  }
  throw new UsageError(`cursor must come from a page of the same list, not ${show(text)}`);
}
