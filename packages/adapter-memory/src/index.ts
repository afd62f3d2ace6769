export { type MemoryOptions, MemoryStore, memory, openAdapter } from './store.ts';
