import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { KestrelConfigError, type Log, messageOf } from './errors.ts';
import { isQueueName, MAX_NAME_BYTES, parentOf } from './names.ts';

/** Milliseconds, or a number with a unit. */
type Duration = number | `${number}${'ms' | 's' | 'm' | 'h' | 'd'}`;
/** Bytes, or a number with a unit. */
type Size = number | `${number}${'KiB' | 'MiB' | 'GiB'}`;

/** Settings of one queue. They carry Kestrel's names. */
export interface QueueOptions {
  /** Most items waiting; open reads do not count. Default: no limit. */
  maxItems?: number;
  /** Most bytes waiting. Tested before adding, so one item can overshoot. Default: no limit. */
  maxSize?: Size;
  /** Largest item, at most 1 GiB. Default: 32 MiB. */
  maxItemSize?: Size;
  /** A full queue drops its oldest items instead of refusing new ones. */
  discardOldWhenFull?: boolean;
  /** Items expire at this age at the latest. */
  maxAge?: Duration;
  /** Expired items move to this queue instead of being dropped. */
  expireToQueue?: string;
  /** Most items expired by one background sweep or `flush_expired`. Default: no limit. */
  maxExpireSweep?: number;
  /** The queue is deleted when it is this old and holds nothing. */
  maxQueueAge?: Duration;
  /** Sets go to the queue's fanout children only. */
  fanoutOnly?: boolean;
  /** With `false`, items live in memory only. Default: `true`. */
  keepJournal?: boolean;
  /** 0, the default, makes `STORED` wait for fsync. Otherwise the time from a write to its fsync, or `'never'`. */
  syncJournal?: Duration | 'never';
  /** A journal of this size is packed once nearly all of it has been read. Default: 16 MiB. */
  defaultJournalSize?: Size;
  /** Items beyond this stay on disk, and a journal file of this size is rotated. Default: 128 MiB. */
  maxMemorySize?: Size;
  /** A journal of this size is packed once half of it has been read. Default: 1 GiB. */
  maxJournalSize?: Size;
  /** An open read returns to the queue after this long. */
  openTransactionTimeout?: Duration;
}

/** Options of `startKestrelServer`. All but `config` and `log` can also be given in the config file. */
export interface KestrelServerOptions {
  /** 0 picks a free port. Default: 22133. */
  port?: number;
  /** Default: 127.0.0.1. */
  host?: string;
  /** The folder of journals, created if missing. Required, here or in the config file. */
  data?: string;
  /** Open reads that one connection may hold on one queue. Default: 100. */
  maxOpen?: number;
  /** Clients must present this by SASL PLAIN, which only the binary protocol has. */
  password?: string;
  /** Serves `/stats.json` over HTTP on this port. 0 picks a free one. Default: off. */
  adminPort?: number;
  /** Memory for waiting items, over all queues. The rest stay on disk. Default: 32 MiB. */
  maxMemory?: Size;
  /** Settings that every queue inherits. */
  defaults?: QueueOptions;
  /** Settings by queue name. A fanout child inherits its parent's. */
  queues?: Record<string, QueueOptions>;
  /** Write-only names, each with the queues that receive a copy of its sets. */
  aliases?: Record<string, string[]>;
  /** Path of a JSON file of options, read again by `reload`. Options given here beat it. */
  config?: string;
  /** Receives warnings. Default: standard error. */
  log?: Log;
}

const MiB = 2 ** 20;
export const MAX_TIMER_MS = 2 ** 31 - 1;

function quantity(units: Record<string, number>, expected: string, max = Number.MAX_SAFE_INTEGER) {
  const pattern = new RegExp(`^(\\d+(?:\\.\\d+)?)(${Object.keys(units).join('|')})$`);
  return z.preprocess(
    (value) => {
      const [, amount, unit] = (typeof value === 'string' && pattern.exec(value)) || [];
      return unit ? Math.ceil(Number(amount) * (units[unit] ?? Number.NaN)) : value;
    },
    z.int(`expected ${expected}`).min(0, 'cannot be negative').max(max, `is at most ${max}`),
  );
}

const size = (max?: number) => quantity({ KiB: 1024, MiB, GiB: 1024 * MiB }, 'bytes, or a size such as "16MiB"', max);
const duration = (max?: number) =>
  quantity({ ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 }, 'milliseconds, or a duration such as "30s"', max);
const port = z.int().min(0).max(65535);
const NAME_RULE = `a queue name has 1 to ${MAX_NAME_BYTES} bytes, and no space, ".", "/" or "~"`;
const queueName = z
  .string()
  .transform((name) => Buffer.from(name).toString('latin1'))
  .refine(isQueueName, NAME_RULE);
const byName = <Value extends z.ZodType>(value: Value) =>
  z.record(queueName, value, { error: (issue) => (issue.code === 'invalid_key' ? NAME_RULE : undefined) });

const queueSchema = z
  .strictObject({
    maxItems: z.int().min(0),
    maxSize: size(),
    maxItemSize: size(1024 * MiB),
    discardOldWhenFull: z.boolean(),
    maxAge: duration(),
    expireToQueue: queueName,
    maxExpireSweep: z.int().min(1),
    maxQueueAge: duration(),
    fanoutOnly: z.boolean(),
    keepJournal: z.boolean(),
    syncJournal: z.union([z.literal('never'), duration(MAX_TIMER_MS)], 'expected a duration, or "never"'),
    defaultJournalSize: size(),
    maxMemorySize: size(),
    maxJournalSize: size(),
    openTransactionTimeout: duration(MAX_TIMER_MS),
  })
  .partial();

const fileSchema = z
  .strictObject({
    port,
    host: z.string().min(1),
    data: z.string().min(1),
    maxOpen: z.int().min(1),
    password: z.string().min(1).max(1024),
    adminPort: port,
    maxMemory: size(),
    defaults: queueSchema,
    queues: byName(queueSchema),
    aliases: byName(z.array(queueName).min(1)),
  })
  .partial();

const optionsSchema = fileSchema.extend({
  config: z.string().min(1).optional(),
  log: z.custom<Log>((log) => typeof log === 'function', 'expected a function').optional(),
});

const QUEUE_DEFAULTS = {
  maxItems: Infinity,
  maxSize: Infinity,
  maxItemSize: 32 * MiB,
  discardOldWhenFull: false,
  maxAge: Infinity,
  expireToQueue: undefined as string | undefined,
  maxExpireSweep: Infinity,
  maxQueueAge: Infinity,
  fanoutOnly: false,
  keepJournal: true,
  syncJournal: 0 as number | 'never',
  defaultJournalSize: 16 * MiB,
  maxMemorySize: 128 * MiB,
  maxJournalSize: 1024 * MiB,
  openTransactionTimeout: Infinity,
};

export type QueueSettings = typeof QUEUE_DEFAULTS;

export interface Config {
  port: number;
  host: string;
  data: string;
  maxOpen: number;
  password?: string;
  adminPort?: number;
  maxMemory: number;
  log: Log;
  aliases: Map<string, string[]>;
  /** The largest item that any queue takes. */
  largestItem: number;
  settingsFor(name: string): QueueSettings;
}

/** Checks the options, reads the config file that they name, and fills in the defaults. */
export function loadConfig(options: KestrelServerOptions): Config {
  const given = check(optionsSchema, options, 'Kestrel server options');
  const file = given.config === undefined ? {} : readConfigFile(given.config);
  const { data, ...merged } = { ...file, ...defined(given) };
  if (data === undefined) throw new KestrelConfigError('data: a folder for the journals is required');

  const defaults = { ...QUEUE_DEFAULTS, ...file.defaults, ...defined(given.defaults) };
  const queues = new Map(Object.entries({ ...file.queues, ...given.queues }));
  const aliases = new Map(Object.entries({ ...file.aliases, ...given.aliases }));
  for (const alias of aliases.keys()) refuseLoop(aliases, alias, []);

  const settingsFor = (name: string): QueueSettings => {
    const parent = parentOf(name);
    const inherited = parent === undefined ? defaults : settingsFor(parent);
    return queues.has(name) ? { ...inherited, ...defined(queues.get(name)) } : inherited;
  };
  return {
    port: merged.port ?? 22133,
    host: merged.host ?? '127.0.0.1',
    data: resolve(data),
    maxOpen: merged.maxOpen ?? 100,
    password: merged.password,
    adminPort: merged.adminPort,
    maxMemory: merged.maxMemory ?? 32 * MiB,
    log: merged.log ?? ((message) => console.error(`ackord kestrel: ${message}`)),
    aliases,
    largestItem: [...queues.values()].reduce((max, own) => Math.max(max, own.maxItemSize ?? 0), defaults.maxItemSize),
    settingsFor,
  };
}

function readConfigFile(path: string): z.output<typeof fileSchema> {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    // V8 quotes the text around a syntax error, and that may be the password.
    const reason = messageOf(error).replace(/, (\.{3})?".*is not valid JSON$/s, '');
    throw new KestrelConfigError(`Cannot read config file ${path}: ${reason}`);
  }
  const file = check(fileSchema, json, `config file ${path}`);
  return file.data === undefined ? file : { ...file, data: resolve(dirname(path), file.data) };
}

function check<Schema extends z.ZodType>(schema: Schema, input: unknown, source: string): z.output<Schema> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const mistakes = result.error.issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.map((key) => `${[...issue.path, key].join('.')}: unknown setting`)
      : `${issue.path.join('.') || 'top level'}: ${issue.message}`,
  );
  throw new KestrelConfigError(`Invalid ${source}:\n  ${mistakes.join('\n  ')}`);
}

function refuseLoop(aliases: Map<string, string[]>, name: string, trail: string[]): void {
  if (trail.includes(name)) {
    throw new KestrelConfigError(`aliases.${name}: leads back to itself (${[...trail, name].join(' -> ')})`);
  }
  for (const next of aliases.get(name) ?? []) refuseLoop(aliases, next, [...trail, name]);
}

/** An option that is `undefined` counts as not given. */
function defined<Options extends object>(options: Options | undefined): Partial<Options> {
  const entries = Object.entries(options ?? {}).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries) as Partial<Options>;
}
