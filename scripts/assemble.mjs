// Copies the built workspaces under dist/ and makes their imports of each other relative, so they ship as one package.
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { workspaces } from './workspaces.mjs';

for (const [name, folder] of workspaces) {
  for (const part of ['dist', 'assets']) {
    if (existsSync(`${folder}/${part}`)) cpSync(`${folder}/${part}`, `dist/${name}/${part}`, { recursive: true });
  }
}

const workspaceImport = new RegExp(`(['"])@ackord/(${[...workspaces.keys()].join('|')})\\1`, 'g');
for (const file of readdirSync('dist', { recursive: true }).filter((name) => /\.(js|d\.ts)$/.test(name))) {
  const up = path.relative(path.dirname(file), '.').replaceAll('\\', '/');
  const source = readFileSync(`dist/${file}`, 'utf8');
  writeFileSync(`dist/${file}`, source.replace(workspaceImport, `$1${up}/$2/dist/index.js$1`));
}

for (const command of Object.values(JSON.parse(readFileSync('package.json', 'utf8')).bin)) chmodSync(command, 0o755);
