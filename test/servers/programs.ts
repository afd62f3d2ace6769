import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, lstatSync, mkdirSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

export const run = promisify(execFile);

/** The package that holds a program, where their names differ. */
const PACKAGES: Record<string, string> = {
  initdb: 'postgresql',
  pg_basebackup: 'postgresql',
  pg_ctl: 'postgresql',
  pg_dump: 'postgresql',
  postgres: 'postgresql',
  psql: 'postgresql',
  'redis-cli': 'redis-server',
  'redis-sentinel': 'redis-server',
  'valkey-cli': 'valkey-server',
};

/** The path of a program: an installed one, or else conda-forge's, fetched once with micromamba. */
export async function findProgram(name: string): Promise<string> {
  return (await findInstalled(name)) ?? (await fetchFromCondaForge(name));
}

/** The path of a program that this machine already has. */
export async function findInstalled(name: string): Promise<string | undefined> {
  const onPath = firstIn((process.env.PATH ?? '').split(delimiter), name);
  if (onPath || PACKAGES[name] !== 'postgresql') return onPath;
  // Debian and Ubuntu keep PostgreSQL's server programs off the PATH.
  const pgConfig = await findInstalled('pg_config');
  const reported = pgConfig && (await run(pgConfig, ['--bindir']).catch(() => undefined))?.stdout.trim();
  return firstIn([reported ?? ''], name);
}

function firstIn(folders: string[], name: string): string | undefined {
  return folders
    .filter(Boolean)
    .map((folder) => join(folder, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return statSync(path).isFile();
      } catch {
        return false;
      }
    });
}

async function fetchFromCondaForge(name: string): Promise<string> {
  const packageName = PACKAGES[name] ?? name;
  const cache = cacheFolder();
  const prefix = join(cache, packageName);
  const complete = join(prefix, 'complete');
  if (!existsSync(complete)) {
    const micromamba = await findInstalled('micromamba');
    if (!micromamba) {
      throw new Error(
        `The tests need ${name}, which is not on the PATH. Install ${packageName} with your package manager, ` +
          'or install micromamba, and they will fetch it from conda-forge.',
      );
    }
    console.error(`Fetching ${packageName} from conda-forge into ${prefix}`);
    const channel = ['--override-channels', '-c', 'conda-forge'];
    await run(micromamba, ['create', '-y', '-q', '-r', join(cache, 'root'), '-p', prefix, ...channel, packageName]);
    mkdirSync(complete, { recursive: true });
  }
  return join(prefix, 'bin', name);
}

/** Not under the home folder: for root, PostgreSQL runs as `nobody`, who cannot enter that. */
function cacheFolder(): string {
  const uid = process.getuid?.();
  const folder = join(tmpdir(), `ackord-programs-${uid}`);
  mkdirSync(folder, { recursive: true, mode: 0o755 });
  if (lstatSync(folder).uid !== uid) throw new Error(`${folder} belongs to another user, so its programs are not run`);
  return folder;
}
