import type { Item } from '../journal/records.ts';
import { allStats, dumpStats, VERSION } from '../stats.ts';
import { statusNamed } from '../status.ts';
import type { Protocol, ProtocolOwner } from './connection.ts';
import type { Input } from './input.ts';
import type { Awaited } from './outbox.ts';
import { Refusal, type RefusalKind, requireInt32 } from './refusal.ts';
import type { ReadReplies, Session } from './session.ts';
import { TextParser, type TextRequest } from './text-parser.ts';

const SET_REPLIES: Awaited['replies'] = {
  stored: 'STORED\r\n',
  refused: 'NOT_STORED\r\n',
  failed: 'NOT_STORED\r\n',
  unknown: undefined,
};

const REFUSALS: Record<RefusalKind, string> = {
  malformed: '',
  illegal: 'CLIENT_ERROR\r\n',
  conflict: 'ERROR\r\n',
  unavailable: 'SERVER_ERROR\r\n',
};

/** With fewer arguments these get `CLIENT_ERROR`, and the connection is kept. */
const REQUIRED_ARGUMENTS = new Map(
  Object.entries({ get: 1, gets: 1, monitor: 2, confirm: 2, flush: 1, flush_expired: 1, delete: 1 }),
);

/** Kestrel's dialect of the memcache text protocol. */
export class TextProtocol implements Protocol, ReadReplies {
  readonly #parser = new TextParser();
  readonly #owner: ProtocolOwner;
  readonly #session: Session;

  constructor(owner: ProtocolOwner) {
    this.#owner = owner;
    this.#session = owner.session;
  }

  serveNext(input: Input): boolean {
    const { password, queues } = this.#session.context;
    if (password !== undefined) {
      this.#owner.outbox.push('CLIENT_ERROR a password is required, which only the binary protocol can give\r\n');
      this.#owner.finish();
      return false;
    }
    const request = this.#parser.next(input, queues.config.largestItem);
    if (!request) return false;
    if (request.kind === 'get') this.#session.get(request.get, this);
    else if (request.kind === 'set') this.#set(request);
    else {
      const reply = this.#command(request.command, request.args);
      if (reply !== undefined) this.#owner.outbox.push(`${reply}\r\n`);
    }
    return true;
  }

  refuse({ kind }: Refusal): void {
    this.#owner.outbox.push(REFUSALS[kind]);
  }

  hit(name: string, item: Item, flags: number): void {
    const { outbox } = this.#owner;
    outbox.push(`VALUE ${name} ${flags} ${item.size}\r\n`);
    outbox.push(item);
    outbox.push('\r\nEND\r\n');
  }

  miss(): void {
    this.#owner.outbox.push('END\r\n');
  }

  #set({ command, name, hasValidFlags, expiry }: TextRequest & { kind: 'set' }): void {
    if (command !== 'set') throw new Refusal('illegal', 'unknown command');
    if (expiry === undefined) throw new Refusal('malformed', 'the expiry is not a 32-bit integer');
    const { outbox } = this.#owner;
    if (!hasValidFlags) outbox.push('CLIENT_ERROR\r\n');
    else outbox.push({ receipt: this.#session.set(name, expiry, this.#parser.payload), replies: SET_REPLIES });
  }

  /** Returns the reply, unless the command gives its own or none. */
  #command(command: string, args: string[]): string | undefined {
    if (args.length < (REQUIRED_ARGUMENTS.get(command) ?? 0)) return 'CLIENT_ERROR';
    const session = this.#session;
    const [name = '', number = '', max] = args;
    switch (command) {
      case 'version':
        return `VERSION ${VERSION}`;
      case 'monitor':
        session.monitor(name, requireInt32(number, 'the time'), requireInt32(max ?? '-1', 'the count'), this);
        return undefined;
      case 'confirm':
        return session.confirm(name, requireInt32(number, 'the count')) ? 'END' : 'ERROR';
      case 'flush':
        session.flush(name);
        return 'END';
      case 'flush_all':
        session.flush();
        return 'Flushed all queues.';
      case 'flush_expired':
        return String(session.flushExpired(name));
      case 'flush_all_expired':
        return String(session.flushExpired());
      case 'delete':
        session.delete(name);
        return 'DELETED';
      case 'stats':
        return [...allStats(session.inspect()).map(([field, value]) => `STAT ${field} ${value}`), 'END'].join('\r\n');
      case 'dump_stats':
        return this.#dumpStats(args);
      case 'status':
        return args.length === 0 ? session.context.status.name : this.#changeStatus(name);
      case 'reload':
        session.context.reload();
        return 'Reloaded config.';
      case 'shutdown':
        session.context.shutdown();
        this.#owner.finish();
        return undefined;
      case 'quit':
        this.#owner.finish();
        return undefined;
      default:
        throw new Refusal('illegal', 'unknown command');
    }
  }

  #dumpStats(names: string[]): string {
    const blocks = dumpStats(this.#session.inspect(), names).map(
      ([name, fields]) => `queue '${name}' {\r\n  ${fields.join('\r\n  ')}\r\n}`,
    );
    return `${blocks.join('\r\n')}\r\nEND`;
  }

  #changeStatus(text: string): string {
    const name = statusNamed(text);
    if (!name) throw new Refusal('illegal', 'unknown status');
    const { status, queues } = this.#session.context;
    status.change(name);
    if (status.blocksReads) for (const queue of queues.byName.values()) queue.dismissWaiters();
    return 'END';
  }
}
