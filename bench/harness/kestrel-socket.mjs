import { connect } from 'node:net';

/** One connection that speaks Kestrel's text protocol. Requests made in one tick are pipelined. */
export class KestrelSocket {
  #socket;
  #waiting = [];
  #answered = 0;
  #unread = '';

  constructor(url) {
    const { hostname, port } = new URL(url);
    this.#socket = connect({ host: hostname, port: Number(port || 22133), noDelay: true }).setEncoding('latin1');
    let failure = new Error('the connection to Kestrel closed');
    this.#socket.on('data', (text) => this.#read(text));
    this.#socket.on('error', (error) => {
      failure = error;
    });
    this.#socket.on('close', () => {
      for (const { reject } of this.#waiting.splice(this.#answered)) reject(failure);
    });
  }

  async set(queue, item) {
    const reply = await this.request(`set ${queue} 0 0 ${item.length}\r\n${item}`);
    if (reply !== 'STORED') throw new Error(`Kestrel answered ${reply} to a set`);
  }

  /** Resolves to the item, if there is one. */
  async get(key) {
    const reply = await this.request(`get ${key}`);
    if (reply === 'END') return undefined;
    if (typeof reply === 'string') throw new Error(`Kestrel answered ${reply} to a get`);
    return reply.item;
  }

  /** Resolves to the server's counters, by name. */
  async stats() {
    const { lines } = await this.request('stats');
    return Object.fromEntries(lines.map((line) => line.split(' ').slice(1)));
  }

  request(text) {
    if (this.#socket.destroyed) return Promise.reject(new Error('the connection to Kestrel is closed'));
    if (this.#waiting.length > this.#answered && !this.#socket.writableCorked) {
      this.#socket.cork();
      process.nextTick(() => this.#socket.uncork());
    }
    this.#socket.write(`${text}\r\n`, 'latin1');
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  close() {
    this.#socket.destroy();
  }

  #read(more) {
    const text = this.#unread + more;
    let from = 0;
    for (;;) {
      const [reply, end] = parseReply(text, from);
      if (reply === undefined) break;
      from = end;
      this.#waiting[this.#answered++].resolve(reply);
    }
    this.#unread = text.slice(from);
    if (this.#answered === this.#waiting.length) this.#answered = this.#waiting.length = 0;
  }
}

const END = '\r\nEND\r\n';

/** The reply that starts at `from` and where it ends, or nothing if it is incomplete. */
function parseReply(text, from) {
  const lineEnd = text.indexOf('\r\n', from);
  if (lineEnd < 0) return [];
  const line = text.slice(from, lineEnd);
  if (line.startsWith('VALUE ')) {
    const itemEnd = lineEnd + 2 + Number(line.slice(line.lastIndexOf(' ') + 1));
    return text.length < itemEnd + END.length ? [] : [{ item: text.slice(lineEnd + 2, itemEnd) }, itemEnd + END.length];
  }
  if (line.startsWith('STAT ')) {
    const end = text.indexOf(END, from);
    return end < 0 ? [] : [{ lines: text.slice(from, end).split('\r\n') }, end + END.length];
  }
  return [line, lineEnd + 2];
}
