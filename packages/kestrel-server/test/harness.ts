import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';
import { startKestrelServer } from '../src/index.ts';

export const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
export const setOf = (name, item, expiry = 0) => `set ${name} 0 ${expiry} ${item.length}\r\n${item}\r\n`;

export function tempFolder() {
  const folder = fs.mkdtempSync(join(tmpdir(), 'ackord-kestrel-'));
  onTestFinished(() => fs.rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The journals as a kill at this moment would leave them. */
export function crashImage(data) {
  const image = tempFolder();
  for (const file of fs.readdirSync(data, { recursive: true })) {
    try {
      const stats = fs.statSync(join(data, file));
      if (stats.isDirectory()) fs.mkdirSync(join(image, file), { recursive: true });
      if (stats.isFile()) fs.writeFileSync(join(image, file), fs.readFileSync(join(data, file)));
    } catch (error) {
      // A pack deletes files from another thread.
      if (error.code !== 'ENOENT') throw error;
    }
  }
  return image;
}

export const journalFiles = (data) => fs.readdirSync(data).filter((file) => file !== '.ackord');
export const folderSize = (data) =>
  journalFiles(data).reduce(
    (sum, file) => sum + (fs.statSync(join(data, file), { throwIfNoEntry: false })?.size ?? 0),
    0,
  );

/** Call before starting a server. Time then passes only by `vi.advanceTimersByTime`. */
export function freezeTime() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'] });
  onTestFinished(() => vi.useRealTimers());
}

export function spyOn(object, method) {
  const spy = vi.spyOn(object, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

export async function until(condition) {
  while (!(await condition())) await sleep(2);
}

export async function start(options = {}) {
  const data = options.data ?? tempFolder();
  const logs = [];
  const server = await startKestrelServer({ port: 0, log: (line) => logs.push(line), ...options, data });
  const clients = [];
  const stop = () => {
    const closed = server.close();
    for (const client of clients) client.socket.destroy();
    return closed;
  };
  onTestFinished(stop);
  const client = async () => {
    const created = await Client.to(server.port);
    clients.push(created);
    return created;
  };
  return { ...server, data, logs, client, stop };
}

/** Runs `ackord kestrel`. `shell` is a command to run first, such as a `ulimit`. */
export function run(args, { env = {}, shell = 'true' } = {}) {
  const bin = fileURLToPath(new URL('../../cli/src/bin.ts', import.meta.url));
  const command = [process.execPath, '-C', '@ackord/source', '--import', 'tsx', bin, 'kestrel', ...args];
  const child = spawn('sh', ['-c', `${shell} && exec "$@"`, 'sh', ...command], { env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].on('data', (chunk) => {
      output[stream] += chunk;
    });
  }
  const exited = once(child, 'close').then(([code]) => code);
  onTestFinished(() => child.kill('SIGKILL') && exited);
  const port = async () => {
    await until(() => output.stdout.includes('\n') || child.exitCode !== null);
    const [, found] = /:(\d+)\n/.exec(output.stdout) ?? [];
    if (!found) throw new Error(`The server did not start: ${output.stderr}`);
    return Number(found);
  };
  return { child, output, exited, port };
}

/** A bare client of the text protocol. Strings hold one byte per character. */
export class Client {
  received = '';
  isClosed = false;
  #wake = () => {};

  static async to(port) {
    const client = new Client(connect({ port, host: '127.0.0.1', noDelay: true }));
    await once(client.socket, 'connect');
    return client;
  }

  constructor(socket) {
    this.socket = socket.setEncoding('latin1');
    socket.on('error', () => {});
    socket.on('data', (text) => {
      this.received += text;
      this.#wake();
    });
    this.closed = new Promise((resolve) =>
      socket.on('close', () => {
        this.isClosed = true;
        this.#wake();
        resolve();
      }),
    );
  }

  send(text) {
    this.socket.write(text, 'latin1');
    return this;
  }

  /** Resolves once the server has hung up too. */
  end() {
    this.socket.end();
    return this.closed;
  }

  async read(length) {
    await this.#until(() => this.received.length >= length);
    const text = this.received.slice(0, length);
    this.received = this.received.slice(length);
    return text;
  }

  async readThrough(ending) {
    await this.#until(() => this.received.includes(ending));
    return this.read(this.received.indexOf(ending) + ending.length);
  }

  async line() {
    return (await this.readThrough('\r\n')).slice(0, -2);
  }

  async value() {
    const line = await this.line();
    if (line === 'END') return undefined;
    const [word, , flags, size] = line.split(' ');
    if (word !== 'VALUE') throw new Error(`Unexpected reply: ${line}`);
    return { flags: Number(flags), item: (await this.read(Number(size) + 7)).slice(0, -7) };
  }

  ask(line) {
    return this.send(`${line}\r\n`).line();
  }

  set(name, item, expiry = 0) {
    return this.send(setOf(name, item, expiry)).line();
  }

  async setAll(name, items) {
    this.send(items.map((item) => setOf(name, item)).join(''));
    const replies = [];
    for (const _ of items) replies.push(await this.line());
    return replies;
  }

  async get(key) {
    return (await this.send(`get ${key}\r\n`).value())?.item;
  }

  async getAll(key, count) {
    this.send(`get ${key}\r\n`.repeat(count));
    const items = [];
    while (items.length < count) items.push((await this.value())?.item);
    return items;
  }

  async drain(name) {
    const items = await this.getAll(name, ((await this.stats(name)).items ?? 0) + 1);
    return items.filter((item) => item !== undefined);
  }

  async stats(name) {
    const text = await this.send(`dump_stats ${name}\r\n`).readThrough('END\r\n');
    return Object.fromEntries([...text.matchAll(/(\w+)=(\d+)\r/g)].map(([, field, value]) => [field, Number(value)]));
  }

  async #until(condition) {
    while (!condition()) {
      if (this.isClosed) throw new Error(`Closed after ${JSON.stringify(this.received.slice(0, 200))}`);
      await new Promise((resolve) => {
        this.#wake = resolve;
      });
    }
  }
}

/** Returns once a server in this process has dealt with everything sent to it so far. */
export async function settle(probe) {
  for (let turn = 0; turn < 3; turn++) await probe.ask('version');
}

export const numbered = (count, size = 0, from = 0) =>
  Array.from({ length: count }, (_, index) => `${from + index}:`.padEnd(size, 'x'));
