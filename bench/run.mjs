// What `npm run bench` runs: finds a Node that the peers accept, installs them, and starts main.mjs on it.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';

const here = (...parts) => path.join(import.meta.dirname, ...parts);
const readJson = (...parts) => JSON.parse(readFileSync(here(...parts), 'utf8'));

/** graphile-worker's minimum, and the first Node that runs the TypeScript of test/servers by itself. */
const NODE_NEEDED = '22.18';
const isRecent = (version) => version.localeCompare(NODE_NEEDED, 'en', { numeric: true }) >= 0;

function fail(message) {
  console.error(message);
  process.exit(1);
}

function findNode() {
  const given = process.env.ACKORD_BENCH_NODE;
  if (given) {
    const version = spawnSync(given, ['-p', 'process.versions.node'], { encoding: 'utf8' }).stdout;
    if (!version || !isRecent(version)) fail(`ACKORD_BENCH_NODE (${given}) is not Node ${NODE_NEEDED} or later.`);
    return given;
  }
  if (isRecent(process.versions.node)) return process.execPath;
  const node = here('.cache/node/bin/node');
  if (existsSync(node)) return node;
  console.error(`The peers need Node ${NODE_NEEDED} or later. Fetching Node 24 from conda-forge.`);
  const folders = ['-r', here('.cache/micromamba'), '-p', here('.cache/node')];
  const create = ['create', '-y', '-q', ...folders, '--override-channels', '-c', 'conda-forge', 'nodejs=24'];
  if (spawnSync('micromamba', create, { stdio: 'inherit' }).status !== 0) {
    fail(
      'micromamba is missing, or failed. Install it, use a later Node, or set ACKORD_BENCH_NODE to the path of one.',
    );
  }
  return node;
}

function isInstalled([name, version]) {
  const manifest = ['node_modules', name, 'package.json'];
  return existsSync(here(...manifest)) && readJson(...manifest).version === version;
}

if (!existsSync(here('../dist'))) fail('The benchmark measures the built package. Run `npm ci` first.');
const node = findNode();
if (!Object.entries(readJson('package.json').dependencies).every(isInstalled)) {
  execFileSync('npm', ['ci', '--no-audit', '--no-fund', '--loglevel=error'], { cwd: here(), stdio: 'inherit' });
}
const env = {
  ...process.env,
  ACKORD_BENCH_NPM_NODE: process.execPath,
  ACKORD_BENCH_NPM_NODE_VERSION: process.versions.node,
};
process.exit(spawnSync(node, [here('main.mjs'), ...process.argv.slice(2)], { stdio: 'inherit', env }).status ?? 1);
