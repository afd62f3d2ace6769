import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { FormatError, type Log } from '../errors.ts';
import { isQueueName, MAX_NAME_BYTES } from '../names.ts';
import { lockFolder } from './lock.ts';

const FORMAT = 1;
/** Kestrel takes every plain file for a queue, so whatever it does not know goes in a subfolder. */
const OWN = '.ackord';
const LONGEST_SUFFIX = '.1234567890123.pack'.length;
const JOURNAL_FILE = /^([^.~]+)(?:\.(\d+)(\.pack)?|(~~\d+))?$/;
export const PACK_SUFFIX = '.pack';

/** One file of a journal. Rotation and packing change its path. */
export interface Segment {
  path: string;
  size: number;
}

interface Archive extends Segment {
  stamp: number;
  isPack: boolean;
}

/** The data folder: who owns it, and what its files are called. */
export class Folder {
  readonly path: string;
  readonly close: () => void;
  #lastStamp = 0;

  private constructor(path: string, unlock: () => void) {
    this.path = path;
    this.close = unlock;
  }

  static async open(path: string): Promise<Folder> {
    const created = fs.mkdirSync(join(path, OWN), { recursive: true });
    if (created) syncFolder(dirname(created));
    const folder = new Folder(path, await lockFolder(join(path, OWN)));
    try {
      folder.#checkFormat();
    } catch (error) {
      folder.close();
      throw error;
    }
    return folder;
  }

  currentPath(name: string): string {
    return join(this.path, name);
  }

  /** A path for a rotated file, which sorts after every other even if the clock went back. */
  archivePath(name: string): string {
    return `${this.#stem(name)}.${this.#stamp()}`;
  }

  temporaryPath(name: string): string {
    return `${this.#stem(name)}~~${this.#stamp()}`;
  }

  readNote(name: string): string | undefined {
    const path = join(this.path, OWN, name);
    return fs.existsSync(path) ? fs.readFileSync(path, 'utf8').trim() : undefined;
  }

  /** Replaces one of the server's own small files, all or nothing, and returns its path. */
  writeNote(name: string, content: string | Buffer): string {
    const path = join(this.path, OWN, name);
    fs.writeFileSync(`${path}~`, content, { flush: true });
    fs.renameSync(`${path}~`, path);
    syncFolder(dirname(path));
    return path;
  }

  /** Finishes or undoes any packing that was cut short, and lists each queue's files, oldest first. */
  recover(log: Log): Map<string, Segment[]> {
    const archives = new Map<string, Archive[]>();
    const currents = new Map<string, Segment>();
    for (const [file, path] of this.#files()) {
      const [, name = '', stamp, pack, temporary] = JOURNAL_FILE.exec(file) ?? [];
      const stats = fs.lstatSync(path);
      if (stats.isDirectory() || file.startsWith('.')) continue;
      if (!stats.isFile() || !isQueueName(name)) log(`Ignored ${path}, which is not a journal file`);
      else if (temporary) fs.rmSync(path);
      else if (stamp === undefined) currents.set(name, { path, size: stats.size });
      else {
        const list = archives.get(name) ?? [];
        archives.set(name, list);
        list.push({ path, size: stats.size, stamp: Number(stamp), isPack: pack !== undefined });
        this.#lastStamp = Math.max(this.#lastStamp, Number(stamp));
      }
    }
    const journals = new Map<string, Segment[]>();
    for (const name of new Set([...currents.keys(), ...archives.keys()])) {
      // A crash in mid-rotation leaves no current file.
      if (!currents.has(name)) fs.writeFileSync(this.currentPath(name), '', { flag: 'wx' });
      const current = currents.get(name) ?? { path: this.currentPath(name), size: 0 };
      journals.set(name, [...adoptPack(archives.get(name) ?? []), current]);
    }
    syncFolder(this.path);
    return journals;
  }

  /** Pairs of the name that Kestrel would give a file, and its real path. */
  *#files(): Iterable<[string, string]> {
    for (const file of fs.readdirSync(this.path)) yield [file, join(this.path, file)];
    const long = join(this.path, OWN, 'long');
    for (const name of fs.existsSync(long) ? fs.readdirSync(long) : []) {
      for (const file of fs.readdirSync(join(long, name))) yield [name + file.slice(1), join(long, name, file)];
    }
  }

  /** A name with no room for a suffix keeps its rotated files in a folder of that name. */
  #stem(name: string): string {
    if (Buffer.byteLength(name) + LONGEST_SUFFIX <= MAX_NAME_BYTES) return this.currentPath(name);
    const folder = join(this.path, OWN, 'long', name);
    fs.mkdirSync(folder, { recursive: true });
    return join(folder, 'q');
  }

  #stamp(): number {
    this.#lastStamp = Math.max(Date.now(), this.#lastStamp + 1);
    return this.#lastStamp;
  }

  #checkFormat(): void {
    const format = this.readNote('format');
    if (format === undefined) this.writeNote('format', `${FORMAT}\n`);
    else if (format !== String(FORMAT)) {
      throw new FormatError(
        `Data folder ${this.path} has format ${format}, and this server reads format ${FORMAT}. Upgrade ackord.`,
      );
    }
  }
}

/** The newest pack replaces every file up to its stamp. */
function adoptPack(archives: Archive[]): Segment[] {
  archives.sort((a, b) => a.stamp - b.stamp || Number(a.isPack) - Number(b.isPack));
  const pack = archives.findLast((archive) => archive.isPack);
  if (!pack) return archives;
  for (const replaced of archives.splice(0, archives.indexOf(pack))) fs.rmSync(replaced.path);
  promotePack(pack);
  return archives;
}

/** Makes a pack an ordinary rotated file, once the files that it replaces are gone. */
export function promotePack(pack: Segment): void {
  const path = pack.path.slice(0, -PACK_SUFFIX.length);
  fs.renameSync(pack.path, path);
  pack.path = path;
}

/** Makes created, renamed and deleted files survive a power cut. Windows has no such call. */
export function syncFolder(path: string): void {
  if (process.platform === 'win32') return;
  const fd = fs.openSync(path, 'r');
  try {
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** `syncFolder`, off the main thread. */
export async function syncFolderAsync(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await fs.promises.open(path, 'r');
  await handle.sync().finally(() => handle.close());
}
