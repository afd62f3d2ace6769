import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Command, InvalidArgumentError, Option } from 'commander';
import { BACKENDS, type Backend } from '../test/backends.ts';
import { runStorm } from './storm.ts';

const FULL = { messages: 1_000_000, faults: 120, workers: 4, lease: 3000 };
const SHORT = { messages: 20_000, faults: 16, workers: 4, lease: 1000 };
const STORM_BACKENDS: Backend[] = ['redis', 'postgres', 'kestrel'];
/** The parts that are folders of tests here. The last two belong to one backend each. */
const TEST_PARTS = ['faults', 'load', 'redis', 'postgres'];

function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 to 999999999.');
  return Number(text);
}

const flags = new Command('npm run chaos --')
  .description('Runs Ackord under faults and load, on private servers on loopback.')
  .option('--short', 'only a small storm on each backend, side by side')
  .addOption(new Option('--part <parts...>', 'what to run (default: all)').choices(['storm', ...TEST_PARTS]))
  .addOption(new Option('--backend <backends...>', 'where to run it').choices(Object.keys(BACKENDS)))
  .option('--seed <number>', "chooses a storm's messages and faults", wholeNumber, 1)
  .option('--messages <number>', 'messages in a storm', wholeNumber)
  .option('--faults <number>', 'faults in a storm', wholeNumber)
  .option('--verbose', 'print each fault as it begins')
  .parse()
  .opts();

const parts: string[] = flags.part ?? (flags.short ? ['storm'] : ['storm', ...TEST_PARTS]);
const chosen: Backend[] | undefined = flags.backend;
const results: boolean[] = [];

// Exiting, unlike dying by the signal, ends the workers that are frozen.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

if (parts.includes('storm')) {
  const size = flags.short ? SHORT : FULL;
  const { seed, verbose, messages = size.messages, faults = size.faults } = flags;
  const run = async (backend: Backend) =>
    results.push(await runStorm(backend, { ...size, seed, verbose, messages, faults }));
  const backends = chosen ?? STORM_BACKENDS;
  if (flags.short) await Promise.all(backends.map(run));
  else for (const backend of backends) await run(backend);
}

const applies = (part: string) => !(chosen && part in BACKENDS) || chosen.includes(part as Backend);
const folders = TEST_PARTS.filter((part) => parts.includes(part) && applies(part)).map((part) => `chaos/${part}/`);
if (folders.length > 0) {
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'chaos/vitest.config.ts', ...folders];
  const { status } = spawnSync(process.execPath, vitest, {
    cwd: fileURLToPath(new URL('..', import.meta.url)),
    env: { ...process.env, ACKORD_CHAOS_BACKENDS: chosen?.join(',') },
    stdio: 'inherit',
  });
  results.push(status === 0);
}

if (results.length === 0) console.error('None of those parts is for those backends.');
process.exitCode = results.length > 0 && results.every(Boolean) ? 0 : 1;
