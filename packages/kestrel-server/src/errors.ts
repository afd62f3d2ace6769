/** An option or the config file is wrong. The message names each mistake by its path. */
export class KestrelConfigError extends Error {
  override readonly name = 'KestrelConfigError';
  readonly code = 'KESTREL_CONFIG';
}

/** Another running server owns the data folder. */
export class FolderInUseError extends Error {
  override readonly name = 'FolderInUseError';
  readonly code = 'KESTREL_FOLDER_IN_USE';
}

/** The data folder was written by a newer version of the server. */
export class FormatError extends Error {
  override readonly name = 'FormatError';
  readonly code = 'FORMAT';
}

/** A journal is unreadable somewhere other than at its very end. The file has not been changed. */
export class JournalDamagedError extends Error {
  override readonly name = 'JournalDamagedError';
  readonly code = 'KESTREL_JOURNAL_DAMAGED';
  readonly path: string;
  /** Where the first unreadable record starts. */
  readonly offset: number;

  constructor(path: string, offset: number) {
    super(
      `Journal ${path} is damaged at byte ${offset}, and cutting it there could lose items. It has not been changed. ` +
        "Restore it from a backup, or move this queue's files out of the folder.",
    );
    this.path = path;
    this.offset = offset;
  }
}

/** Receives one line for each thing that an operator should know. */
export type Log = (message: string) => void;

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}
