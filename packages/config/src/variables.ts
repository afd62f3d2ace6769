import { describeError, nearestName } from '@ackord/core';
import { problemsOf } from './check.ts';
import { parseJson } from './file.ts';
import { suggest } from './schema.ts';
import type { ConfigInput } from './shape.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Text that does not fit is passed on as it is, for the schema to refuse. */
type Reader = (text: string, variable: string) => unknown;

const asText: Reader = (text) => text;
const asNumber = (text: string) => (/^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text);
const asBoolean: Reader = (text) => (/^(true|1)$/i.test(text) ? true : /^(false|0)$/i.test(text) ? false : text);
const asList: Reader = (text) => text.split(/[\s,]+/).filter(Boolean);
const asRate: Reader = (text) => {
  const [limit = '', ...per] = text.split('/');
  return { limit: asNumber(limit), per: asNumber(per.join('/')) };
};

const CLIENT_SETTINGS: Record<string, Reader> = {
  url: asText,
  namespace: asText,
  migrate: asBoolean,
  require: asList,
  adapters: parseJson,
  queues: parseJson,
  routes: parseJson,
};

const CONSUME_SETTINGS: Record<string, Reader> = {
  concurrency: asNumber,
  maxAttempts: asNumber,
  backoff: asNumber,
  timeout: asNumber,
  lease: asNumber,
  errorQueue: asText,
  rateLimit: asRate,
};

const QUEUE_SETTINGS = { url: asText, ...CONSUME_SETTINGS };
const QUEUE_PREFIX = 'ACKORD_QUEUE_';
const OTHER_TOOLS = /^ACKORD_(CONFIG$|(TEST|BENCH|CHAOS|DASHBOARD|KESTREL)_)/;
/** Kubernetes sets these in every pod, for a service whose name starts with "ackord". */
const SERVICE_LINKS = /_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP)\w*=|PORT=(tcp|udp):)/;

/** A key or a queue's name as it is spelled in a variable: `maxAttempts` and `max-attempts` are `MAX_ATTEMPTS`. */
function spell(name: string): string {
  return name
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .replace(/\W/g, '_')
    .toUpperCase();
}

/** What one variable sets. */
type Setting = (text: string, variable: string) => unknown;

function settingsUnder(prefix: string, readers: Record<string, Reader>, place: (setting: object) => unknown) {
  return Object.entries(readers).map(([key, read]): [string, Setting] => [
    prefix + spell(key),
    (text, variable) => place({ [key]: read(text, variable) }),
  ]);
}

const GENERAL = new Map([
  ...settingsUnder('ACKORD_', CLIENT_SETTINGS, (setting) => setting),
  ...settingsUnder('ACKORD_', CONSUME_SETTINGS, (defaults) => ({ defaults })),
]);

const settingsOfQueue = (queue: string) =>
  settingsUnder(`${QUEUE_PREFIX}${spell(queue)}_`, QUEUE_SETTINGS, (setting) => ({
    queues: { [queue]: setting },
  }));

/** The parts of the configuration that `ACKORD_*` variables give. `declared` are the queues that other sources name. */
export function readVariables(env: Environment, declared: readonly string[]) {
  const parts: ConfigInput[] = [];
  const problems: string[] = [];
  const variables = Object.entries(env)
    .map(([name, text]) => [name, String(text ?? '').trim()] as const)
    .filter(([name, text]) => name.startsWith('ACKORD_') && text !== '')
    .filter(([name, text]) => !OTHER_TOOLS.test(name) && !SERVICE_LINKS.test(`${name}=${text}`));
  const read = (isWanted: (name: string) => boolean, settingOf: (name: string) => Setting) => {
    for (const [name, text] of variables.filter(([each]) => isWanted(each))) {
      try {
        const part = settingOf(name)(text, name);
        const found = problemsOf(part, name);
        if (found.length === 0) parts.push(part as ConfigInput);
        problems.push(...found);
      } catch (error) {
        problems.push(describeError(error));
      }
    }
  };
  read((name) => !name.startsWith(QUEUE_PREFIX), generalSetting);
  const queues = [...new Set([...declared, ...parts.flatMap((part) => Object.keys(part.queues ?? {}))])];
  read(
    (name) => name.startsWith(QUEUE_PREFIX),
    (name) => queueSetting(name, queues),
  );
  return { parts, problems };
}

function generalSetting(variable: string): Setting {
  const setting = GENERAL.get(variable);
  if (setting) return setting;
  throw unknown(variable, 'ACKORD_', [...GENERAL.keys(), 'ACKORD_CONFIG']);
}

function queueSetting(variable: string, queues: readonly string[]): Setting {
  const known = queues.flatMap(settingsOfQueue);
  const [match, rival] = known.filter(([name]) => name === variable);
  if (rival) throw new Error(`${variable} fits more than one queue. Give the exact name in ACKORD_QUEUES`);
  if (match) return match[1];

  const rest = variable.slice(QUEUE_PREFIX.length);
  const key = Object.keys(QUEUE_SETTINGS).find((each) => rest.endsWith(`_${spell(each)}`));
  if (key === undefined) {
    const valid = [...known, ...settingsOfQueue(rest.replace(/_.*/, ''))].map(([name]) => name);
    throw unknown(variable, QUEUE_PREFIX, valid);
  }
  // Only a single word has one likely spelling, and one that is close to a declared name is more likely a slip.
  const spelled = rest.slice(0, -spell(key).length - 1);
  const nearest = nearestName(spelled, queues.map(spell));
  const guess = !nearest && !spelled.includes('_') && new Map(settingsOfQueue(spelled.toLowerCase())).get(variable);
  if (guess) return guess;
  const hint = nearest ? `Did you mean "${QUEUE_PREFIX}${nearest}_${spell(key)}"? If not, name` : 'Name';
  throw new Error(`${variable} is for no known queue. ${hint} the queue under "queues", or in ACKORD_QUEUES`);
}

/** The shared prefix is left out of the comparison, where it would make every name look close. */
function unknown(variable: string, prefix: string, valid: readonly string[]): Error {
  const endings = [...new Set(valid)].map((name) => name.slice(prefix.length));
  const hint = suggest(variable.slice(prefix.length), endings, prefix);
  return new Error(`${variable} is not a setting. ${hint}`);
}
