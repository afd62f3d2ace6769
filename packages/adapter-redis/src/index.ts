export { openAdapter, redis } from './adapter.ts';
export type { RedisAdapterOptions, RedisSource } from './target.ts';
