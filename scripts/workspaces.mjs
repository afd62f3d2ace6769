import { readdirSync } from 'node:fs';

/** Each workspace's folder, by its package name without the scope. */
export const workspaces = new Map([
  ...readdirSync('packages').map((name) => [name, `packages/${name}`]),
  ['conformance', 'conformance'],
]);
