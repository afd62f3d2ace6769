import { checkChoice, checkInteger, checkOptions, type Duration, parseDuration, UsageError } from '@ackord/core';
import type { Login } from './protocol/binary-connection.ts';
import { type Address, describeAddress } from './protocol/connection.ts';

/** How to reach a Kestrel cluster. Those from `poolSize` on are also the parameters of a URL. */
export interface KestrelOptions {
  /** Each `host` or `host:port`, in a list or separated by commas or spaces. The port is 22133 unless given. */
  readonly hosts: string | readonly string[];
  /** `binary` goes through memjs, and needs the bundled server. `text` unless set. */
  readonly protocol?: 'text' | 'binary' | undefined;
  /** Only with a password. `ackord` unless set. */
  readonly username?: string | undefined;
  /** Only with the binary protocol. */
  readonly password?: string | undefined;
  /** How many connections to each server carry sends and counts. 4 unless set. */
  readonly poolSize?: number | undefined;
  /** How many messages may be held on each server, each on a connection of its own. 2,048 unless set. */
  readonly maxHeld?: number | undefined;
  /** A connection this old is replaced, but never while it holds a message or awaits a reply. 5 minutes unless set. */
  readonly reconnectInterval?: Duration | undefined;
  /** A server that is silent for this long after a request is taken to be down. 5 seconds unless set. */
  readonly timeout?: Duration | undefined;
  /** Sends only what stock Kestrel understands, even to the bundled server. This gives up the `lapses` capability. */
  readonly stock?: boolean | undefined;
}

/** Options that have been checked and completed. Times are in milliseconds. */
export interface Settings {
  readonly hosts: readonly Address[];
  readonly protocol: 'text' | 'binary';
  readonly login: Login | undefined;
  readonly poolSize: number;
  readonly maxHeld: number;
  readonly reconnectInterval: number;
  readonly timeout: number;
  readonly stock: boolean;
}

const DEFAULT_PORT = 22133;
const PARAMETERS = ['poolSize', 'maxHeld', 'reconnectInterval', 'timeout', 'stock'];
const OPTIONS = ['hosts', 'protocol', 'username', 'password', ...PARAMETERS];
/** `URL` cannot parse a list of hosts. */
const URL_PARTS = /^kestrel(\+binary)?:\/\/(?:([^/?#]*)@)?([^/?#@]*)\/?(?:\?([^#@]*))?$/i;
const HOST = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i;

export function settingsOf(source: string | KestrelOptions): Settings {
  const options = typeof source === 'string' ? parseUrl(source) : source;
  checkOptions(options, OPTIONS, 'the Kestrel adapter');
  const protocol = checkChoice(options.protocol ?? 'text', 'protocol', ['text', 'binary'] as const);
  return {
    hosts: parseHosts(options.hosts),
    protocol,
    login: loginOf(options, protocol),
    poolSize: checkInteger(options.poolSize ?? 4, 'poolSize', 1, 1000),
    maxHeld: checkInteger(options.maxHeld ?? 2048, 'maxHeld', 1, 50_000),
    reconnectInterval: parseDuration(options.reconnectInterval ?? '5m', 'reconnectInterval', 100),
    timeout: parseDuration(options.timeout ?? '5s', 'timeout', 500),
    stock: checkChoice(options.stock ?? false, 'stock', [true, false]),
  };
}

/** No error quotes the URL, since a malformed one may have its password anywhere. */
function parseUrl(url: string): KestrelOptions {
  const parts = URL_PARTS.exec(url.trim());
  if (!parts) {
    throw new UsageError(
      'A Kestrel URL is kestrel://host:port,host:port or kestrel+binary://user:password@host:port, with no path, and with any / ? # in a password percent-encoded',
    );
  }
  const [, binary, login = '', hosts = '', query] = parts;
  const parameters = Object.fromEntries(Array.from(new URLSearchParams(query), ([key, text]) => [key, typed(text)]));
  checkOptions(parameters, PARAMETERS, 'a Kestrel URL');
  const [username = '', ...password] = login.split(':');
  return {
    ...parameters,
    hosts,
    protocol: binary ? 'binary' : 'text',
    username: unescaped(username),
    password: unescaped(password.join(':')),
  };
}

function typed(text: string): string | number | boolean {
  if (text === 'true' || text === 'false') return text === 'true';
  return /^\d+$/.test(text) ? Number(text) : text;
}

function unescaped(text: string): string | undefined {
  try {
    return decodeURIComponent(text) || undefined;
  } catch {
    throw new UsageError('A % in the user or password of a Kestrel URL must be written as %25');
  }
}

function parseHosts(hosts: unknown): Address[] {
  const list = [hosts].flat();
  const texts = list.every((host) => typeof host === 'string') ? (list.join(',').match(/[^\s,]+/g) ?? []) : [];
  if (texts.length === 0) throw new UsageError('Kestrel needs at least one host, such as localhost:22133');
  const addresses = texts.map((text, index) => {
    const [, ipv6, name, digits] = HOST.exec(text) ?? [];
    const host = ipv6 ?? name;
    const port = Number(digits ?? DEFAULT_PORT);
    if (host && port >= 1 && port <= 65_535) return { host: host.toLowerCase(), port };
    throw new UsageError(`Kestrel host number ${index + 1} is not a host, or a host and a port from 1 to 65535`);
  });
  const repeated = addresses.map(describeAddress).find((address, index, all) => all.indexOf(address) !== index);
  if (repeated) throw new UsageError(`Kestrel host ${repeated} is listed twice, so it would be counted twice`);
  return addresses;
}

function loginOf({ username, password }: KestrelOptions, protocol: Settings['protocol']): Login | undefined {
  if (username === undefined && password === undefined) return undefined;
  if (protocol === 'text') {
    throw new UsageError("Kestrel's text protocol has no login. Use kestrel+binary:// with the bundled server");
  }
  const login = { username: username ?? 'ackord', password: password as string };
  if (Object.values(login).every((text) => typeof text === 'string' && /^[^\0]+$/.test(text))) return login;
  throw new UsageError('A Kestrel login needs a password; neither it nor the username may be empty or contain NUL');
}
