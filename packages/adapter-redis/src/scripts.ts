import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';

export type ScriptName =
  | 'cancel'
  | 'check'
  | 'claim'
  | 'get'
  | 'list'
  | 'purge'
  | 'renew'
  | 'reschedule'
  | 'send'
  | 'send-plain'
  | 'settle'
  | 'stats'
  | 'swap'
  | 'swap-and-send'
  | 'unclaim';

export interface Script {
  readonly source: string;
  readonly sha: string;
}

const USES = /^-- uses: (.*)$/m;
const scripts = new Map<ScriptName, Script>();

/** A script from the assets folder, with the libraries that it uses. */
export function script(name: ScriptName): Script {
  let known = scripts.get(name);
  if (!known) {
    const source = assemble(name, new Set());
    known = { source, sha: createHash('sha1').update(source).digest('hex') };
    scripts.set(name, known);
  }
  return known;
}

/** Redis has no `require`, so a file's "uses" line is replaced by the libraries that are not there yet. */
function assemble(file: string, included: Set<string>): string {
  if (included.has(file)) return '';
  included.add(file);
  const source = readFileSync(new URL(`../assets/${file}.lua`, import.meta.url), 'utf8');
  return source.replace(USES, (_, libraries: string) =>
    libraries
      .split(', ')
      .map((library) => assemble(`lib/${library}`, included))
      .join('\n'),
  );
}
