// tsc leaves the output of a deleted source file behind, and it would ship.
import { rmSync } from 'node:fs';
import { workspaces } from './workspaces.mjs';

for (const folder of ['.', ...workspaces.values()]) rmSync(`${folder}/dist`, { recursive: true, force: true });
