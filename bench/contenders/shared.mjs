/** Connections in a PostgreSQL peer's pool: their own default. Neither 4 nor 32 was clearly faster on two cores. */
export const POOL_SIZE = 10;

/** A run in which a library reported an error does not count. */
export function crashOnError(emitter) {
  return emitter.on('error', (error) => {
    console.error(error);
    process.exit(1);
  });
}
