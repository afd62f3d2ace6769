import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

// This folder is a package of its own, so only the root can resolve the name 'ackord'.
const fromRoot = createRequire(new URL('../../package.json', import.meta.url));

/** Imports 'ackord', one of its subpaths, or one of its dependencies. */
export const importProduct = (name) => import(pathToFileURL(fromRoot.resolve(name)).href);

/** The `ackord` command's script. */
export const commandPath = () => fromRoot.resolve(`./${fromRoot('./package.json').bin.ackord}`);
