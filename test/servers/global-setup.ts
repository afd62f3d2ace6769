import type {} from 'vitest';
import type { TestProject } from 'vitest/node';
import { sharedServer } from './shared.ts';

declare module 'vitest' {
  interface ProvidedContext {
    redisUrl: string;
    postgresUrl: string;
  }
}

export default async function setup(project: TestProject) {
  const results = await Promise.allSettled([sharedServer('redis'), sharedServer('postgres')]);
  const servers = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  const stop = async () => void (await Promise.all(servers.map((server) => server.stop())));
  const [redis, postgres] = servers;
  if (!redis || !postgres) {
    await stop();
    throw new Error(
      results.flatMap((result) => (result.status === 'rejected' ? result.reason.message : [])).join('\n'),
    );
  }
  project.provide('redisUrl', redis.url);
  project.provide('postgresUrl', postgres.url);
  return stop;
}
