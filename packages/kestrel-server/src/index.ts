export type { KestrelServerOptions, QueueOptions } from './config.ts';
export { FolderInUseError, FormatError, JournalDamagedError, KestrelConfigError } from './errors.ts';
export { type KestrelServer, startKestrelServer } from './server.ts';
