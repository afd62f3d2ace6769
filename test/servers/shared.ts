import { dockerAnswers, type SharedServer, startPostgresContainer, startRedisContainer } from './containers.ts';
import { startPostgres } from './postgres.ts';
import { findInstalled } from './programs.ts';
import { startRedis } from './redis.ts';

/** Nothing restarts a shared server, so it need not keep its data. */
const KINDS = {
  redis: {
    title: 'Redis',
    variable: 'ACKORD_TEST_REDIS_URL',
    program: 'redis-server',
    args: ['--appendonly', 'no', '--save', ''],
    startProcess: startRedis,
    startContainer: startRedisContainer,
  },
  postgres: {
    title: 'PostgreSQL',
    variable: 'ACKORD_TEST_POSTGRES_URL',
    program: 'postgres',
    args: ['-c', 'fsync=off', '-c', 'max_connections=400'],
    startProcess: startPostgres,
    startContainer: startPostgresContainer,
  },
};

/** The first there is of: a URL given for tests, an installed server, a container, and conda-forge's server. */
export async function sharedServer(kind: keyof typeof KINDS): Promise<SharedServer> {
  const { title, variable, program, args, startProcess, startContainer } = KINDS[kind];
  const url = process.env[variable];
  if (url) return { url, stop: async () => {} };
  if (await findInstalled(program)) return startProcess({ args });
  if (await dockerAnswers()) return startContainer(args);
  if (await findInstalled('micromamba')) return startProcess({ args });
  throw new Error(
    [
      `The tests need a real ${title} server. Do one of these:`,
      `  - install ${title}, so that ${program} is on the PATH`,
      '  - install micromamba, and the tests will fetch it from conda-forge',
      '  - start Docker',
      `  - set ${variable} to the URL of a server that the tests may write to`,
    ].join('\n'),
  );
}
