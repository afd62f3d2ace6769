export { freePort } from './ports.ts';
export { startPostgres } from './postgres.ts';
export { findProgram } from './programs.ts';
export { startRedis } from './redis.ts';
export type { Server, ServerOptions } from './server.ts';
