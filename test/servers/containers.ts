import { randomUUID } from 'node:crypto';
import { freePort } from './ports.ts';
import { findInstalled, run } from './programs.ts';
import type { Server } from './server.ts';

/** A server that the whole test run uses, and that no test stops. */
export type SharedServer = Pick<Server, 'url' | 'stop'>;

export async function dockerAnswers(): Promise<boolean> {
  const docker = await findInstalled('docker');
  if (!docker) return false;
  return run(docker, ['info'], { timeout: 10_000 }).then(
    () => true,
    () => false,
  );
}

export async function startRedisContainer(args: string[]): Promise<SharedServer> {
  const password = randomUUID();
  const command = ['redis-server', '--requirepass', password, ...args];
  const { address, stop } = await startContainer('redis:7', 6379, command, {}, /Ready to accept connections/);
  return { url: `redis://:${password}@${address}`, stop };
}

export async function startPostgresContainer(args: string[]): Promise<SharedServer> {
  const environment = { POSTGRES_PASSWORD: randomUUID() };
  // The image starts a server to set the database up, stops it, and then starts the real one.
  const ready = /database system is ready to accept connections/;
  const { address, stop } = await startContainer('postgres:17', 5432, ['postgres', ...args], environment, ready, 2);
  return { url: `postgres://postgres:${environment.POSTGRES_PASSWORD}@${address}/postgres`, stop };
}

/** Testcontainers removes the container even if this process is killed. */
async function startContainer(
  image: string,
  port: number,
  command: string[],
  environment: Record<string, string>,
  readyLine: RegExp,
  times = 1,
) {
  const { GenericContainer, Wait } = await import('testcontainers');
  const hostPort = await freePort();
  class LoopbackContainer extends GenericContainer {
    protected override async beforeContainerCreated() {
      this.hostConfig.PortBindings = { [`${port}/tcp`]: [{ HostIp: '127.0.0.1', HostPort: `${hostPort}` }] };
    }
  }
  const container = await new LoopbackContainer(image)
    .withCommand(command)
    .withEnvironment(environment)
    .withExposedPorts({ container: port, host: hostPort })
    .withWaitStrategy(Wait.forLogMessage(readyLine, times))
    .start();
  return { address: `127.0.0.1:${hostPort}`, stop: async () => void (await container.stop()) };
}
