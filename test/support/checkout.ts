import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const TSC = join(ROOT, 'node_modules/.bin/tsc');
const GENERATED = new Set(['node_modules', 'dist', '.git', '.turbo', '.cache', 'coverage']);

export const workspaceFolders = () => [
  ...readdirSync(join(ROOT, 'packages')).map((name) => `packages/${name}`),
  'conformance',
];

/** A new empty folder outside the checkout. */
export const scratchFolder = (purpose) => realpathSync(mkdtempSync(join(tmpdir(), `ackord-${purpose}-`)));

/** Copies the sources, so that building them disturbs no other test. The copy borrows the installed dependencies. */
export function copyCheckout(copy) {
  cpSync(ROOT, copy, { recursive: true, filter: (path) => path === ROOT || !GENERATED.has(basename(path)) });
  for (const folder of workspaceFolders()) link(join(copy, folder), copy, `@ackord/${basename(folder)}`);
  borrowDependencies(copy);
}

/** A private build: what runs on it sees what users do, and starts faster than from the sources. */
export async function buildCopy(copy) {
  copyCheckout(copy);
  for (const workspace of workspaceFolders()) await execute(TSC, ['--noCheck'], { cwd: join(copy, workspace) });
  await execute(process.execPath, ['scripts/assemble.mjs'], { cwd: copy });
}

/** Lets `project` import these of the checkout's dependencies, or else all of them. */
export function borrowDependencies(project, names = readdirSync(join(ROOT, 'node_modules'))) {
  for (const name of names) {
    const isOurs = name === '@ackord' || (name.startsWith('.') && name !== '.bin');
    if (!isOurs) link(join(ROOT, 'node_modules', name), project, name);
  }
}

export function link(target, project, name) {
  const path = join(project, 'node_modules', name);
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

/** The URL with a namespace that nothing else uses. */
export function inNewNamespace(url) {
  return `${url.replace(/([?&])namespace=[^&]*&?/, '$1')}${url.includes('?') ? '&' : '?'}namespace=test-${randomBytes(8).toString('hex')}`;
}

/** Runs a command as a user's shell would, and returns its output. It throws that unless the command exits with 0. */
export async function execute(command, args, { cwd, env = {}, timeout = 60_000 }) {
  const inherited = Object.entries(process.env).filter(
    ([name]) =>
      !/^(ACKORD_|VITEST|NODE_(OPTIONS|PATH|ENV)$|npm_(?!config_)|npm_config_local_prefix$|FORCE_COLOR$)/.test(name),
  );
  const child = spawn(command, args, {
    cwd,
    env: { ...Object.fromEntries(inherited), NO_COLOR: '1', ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout,
    killSignal: 'SIGKILL',
  });
  const [[code, signal], stdout, stderr] = await Promise.all([
    once(child, 'close'),
    text(child.stdout),
    text(child.stderr),
  ]);
  if (code === 0) return stdout;
  const ending = child.killed ? `did not exit by itself in ${timeout} ms` : `ended with ${code ?? signal}`;
  throw new Error(`${[basename(command), ...args].join(' ')} ${ending}\n${stdout}${stderr}`);
}
