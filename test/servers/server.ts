import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './ports.ts';
import { run } from './programs.ts';

/** A private server on a loopback port. It ends, and its data is deleted, with this process at the latest. */
export interface Server {
  readonly url: string;
  readonly port: number;
  /** The running process. A restart changes it. */
  readonly pid: number;
  /** Where its data and `server.log` are. */
  readonly folder: string;
  /** Ends it for good and deletes its data. */
  stop(): Promise<void>;
  /** Crashes it with SIGKILL, keeping its data. */
  kill(): Promise<void>;
  /** Starts it again with the same port and data, after a clean shutdown if it is running. */
  restart(): Promise<void>;
}

export interface ServerOptions {
  /** More arguments for the server. They come last, so they win. */
  readonly args?: readonly string[];
  /** A free one by default. */
  readonly port?: number;
  /** The path of another build of the server. */
  readonly program?: string;
}

/** How to run one kind of server. */
export interface Recipe {
  readonly program: string;
  readonly folder: string;
  readonly user?: { uid: number; gid: number } | undefined;
  readonly port?: number | undefined;
  args(port: number): string[];
  url(port: number): string;
  /** What it logs once it takes connections. */
  readonly readyLine: RegExp;
  /** Shuts it down cleanly. */
  readonly shutdownSignal: NodeJS.Signals;
  /** Ends it at once, though still freeing what it holds outside its folder. */
  readonly quitSignal: NodeJS.Signals;
}

const START_TIMEOUT = 120_000;
/** A port was taken after we chose it, or the last run's processes have not all gone yet. */
const PASSING_FAILURE = /already in use|still in use/i;

/** Starts a server, and resolves once it takes connections. */
export async function startServer(recipe: Recipe): Promise<Server> {
  const watchdog = startWatchdog(recipe);
  let port = recipe.port;
  let child: ChildProcess | undefined;

  const start = async () => {
    for (let attempt = 1; ; attempt++) {
      const chosen = port ?? (await freePort());
      child = launch(recipe, chosen);
      watchdog.guard(child);
      try {
        await untilReady(recipe, child);
        port = chosen;
        return;
      } catch (error) {
        if (attempt === 50 || !PASSING_FAILURE.test(String(error))) throw error;
        await sleep(100);
      }
    }
  };
  const end = async (signal: NodeJS.Signals) => {
    if (!child || !isRunning(child)) return;
    child.ref();
    const exited = once(child, 'exit');
    if (signal === 'SIGKILL') await killChildrenOf(child);
    child.kill(signal);
    child.kill('SIGCONT');
    await exited;
  };
  const stop = async () => {
    await end(recipe.quitSignal);
    await rm(recipe.folder, { recursive: true, force: true, maxRetries: 5 });
    watchdog.dismiss();
  };

  try {
    await start();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    url: recipe.url(port as number),
    port: port as number,
    folder: recipe.folder,
    get pid() {
      return child?.pid as number;
    },
    stop,
    kill: () => end('SIGKILL'),
    async restart() {
      await end(recipe.shutdownSignal);
      await start();
    },
  };
}

const logPath = (recipe: Recipe) => join(recipe.folder, 'server.log');
const isRunning = (child: ChildProcess) => child.pid !== undefined && child.exitCode === null && !child.signalCode;

function launch(recipe: Recipe, port: number): ChildProcess {
  const log = openSync(logPath(recipe), 'w');
  const child = spawn(recipe.program, recipe.args(port), {
    ...recipe.user,
    cwd: recipe.folder,
    stdio: ['ignore', log, log],
    detached: true,
  });
  closeSync(log);
  child.unref();
  return child;
}

/** Reads the log, as a probe could not know the password or TLS that `args` may ask for. */
async function untilReady(recipe: Recipe, child: ChildProcess): Promise<void> {
  await once(child, 'spawn');
  const deadline = Date.now() + START_TIMEOUT;
  for (;;) {
    const running = isRunning(child);
    const log = readFileSync(logPath(recipe), 'utf8');
    if (running && recipe.readyLine.test(log)) return;
    if (!running || Date.now() > deadline) throw new Error(`${recipe.program} did not start:\n${log}`);
    await sleep(10);
  }
}

/** A real crash takes PostgreSQL's backends too, and each of them leads a process group of its own. */
async function killChildrenOf(parent: ChildProcess): Promise<void> {
  // Frozen, it can neither start another child nor let a dead one's id be reused.
  parent.kill('SIGSTOP');
  const found = await run('pgrep', ['-P', String(parent.pid)]).catch(() => undefined);
  for (const pid of found?.stdout.match(/\d+/g) ?? []) process.kill(Number(pid), 'SIGKILL');
}

/** Its input ends when this process does, even by SIGKILL. The last line before that is the server's id, or empty. */
const WATCHDOG = `
while read -r line; do pid=$line; done
if [ -n "$pid" ]; then
  kill -s "$1" "$pid"; kill -s CONT "$pid"
  for _ in $(seq 50); do kill -0 "$pid" || break; sleep 0.1; done
fi
rm -rf "$2"`;

function startWatchdog({ quitSignal, folder }: Recipe) {
  const shell = spawn('/bin/sh', ['-c', WATCHDOG, 'watchdog', quitSignal.replace('SIG', ''), folder], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  shell.unref();
  shell.stdin.on('error', () => {});
  return {
    guard(child: ChildProcess) {
      shell.stdin.write(`${child.pid ?? ''}\n`);
      child.once('exit', () => shell.stdin.write('\n'));
    },
    dismiss: () => shell.stdin.end(),
  };
}
