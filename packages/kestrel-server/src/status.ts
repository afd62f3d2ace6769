import type { Folder } from './journal/folder.ts';

const NAMES = ['UP', 'READONLY', 'QUIESCENT', 'WRITEAVOID'] as const;
type StatusName = (typeof NAMES)[number];

export function statusNamed(text: string): StatusName | undefined {
  return NAMES.find((name) => name === text.toUpperCase());
}

/** Which commands the server takes. It is kept across restarts. */
export class Status {
  readonly #folder: Folder;
  #name: StatusName;

  constructor(folder: Folder) {
    this.#folder = folder;
    this.#name = statusNamed(folder.readNote('status') ?? '') ?? 'UP';
  }

  get name(): StatusName {
    return this.#name;
  }

  get blocksReads(): boolean {
    return this.#name === 'QUIESCENT';
  }

  get blocksWrites(): boolean {
    return this.#name === 'READONLY' || this.blocksReads;
  }

  change(name: StatusName): void {
    this.#folder.writeNote('status', `${name}\n`);
    this.#name = name;
  }
}
