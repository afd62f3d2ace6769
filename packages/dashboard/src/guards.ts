import { hash, timingSafeEqual } from 'node:crypto';
import { BlockList, isIP } from 'node:net';
import type { Context, MiddlewareHandler } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';

const COOKIE = 'ackord-dashboard';
const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

const withoutBrackets = (host: string) => host.replace(/^\[(.*)\]$/, '$1').toLowerCase();

export function isLoopback(host: string): boolean {
  const name = withoutBrackets(host);
  return name === 'localhost' || (isIP(name) > 0 && loopback.check(name, isIP(name) === 6 ? 'ipv6' : 'ipv4'));
}

const hostOf = ({ req }: Context) => req.header('host') ?? new URL(req.url).host;

/** Refuses a name that someone else has pointed at this address, which would make their page same-origin with ours. */
export function knownHostsOnly(hosts: readonly string[]): MiddlewareHandler {
  const known = new Set(hosts.map(withoutBrackets));
  return async (context, next) => {
    const name = hostOf(context).replace(/:\d+$/, '');
    if (isLoopback(name) || known.has(withoutBrackets(name))) return next();
    return context.text('This host name is not one that the dashboard was told to answer to.', 403);
  };
}

/** Refuses whatever another site's page asks for. A link that someone follows is theirs, and changes nothing. */
export const sameSiteOnly: MiddlewareHandler = async (context, next) => {
  const { req } = context;
  const site = req.header('sec-fetch-site') ?? 'none';
  const origin = req.header('origin');
  const isFollowedLink =
    req.method === 'GET' && req.header('sec-fetch-dest') === 'document' && req.header('sec-fetch-user');
  const isOurOrigin = origin === undefined || origin.replace(/^https?:\/\//, '') === hostOf(context);
  if (isOurOrigin && (site === 'same-origin' || site === 'none' || isFollowedLink)) return next();
  return context.text('Requests from other sites are refused.', 403);
};

/** A shared secret, given as a bearer token or once through a form. */
export class Token {
  readonly #digest: string;
  /** What the cookie holds in place of the token. */
  readonly #pass: string;

  constructor(token: string) {
    this.#digest = hash('sha256', token);
    this.#pass = hash('sha256', `${COOKIE} ${token}`);
  }

  admits(context: Context): boolean {
    const bearer = /^Bearer (.+)$/i.exec(context.req.header('authorization') ?? '')?.[1];
    if (bearer !== undefined) return hasDigest(bearer, this.#digest);
    return hasDigest(getCookie(context, COOKIE) ?? '', hash('sha256', this.#pass));
  }

  /** Sets the cookie, if that is the token. */
  signIn(context: Context, given: string, path: string): boolean {
    if (!hasDigest(given, this.#digest)) return false;
    const secure = (context.req.header('origin') ?? context.req.url).startsWith('https:');
    setCookie(context, COOKIE, this.#pass, { httpOnly: true, sameSite: 'Strict', path, secure });
    return true;
  }
}

function hasDigest(text: string, digest: string): boolean {
  return timingSafeEqual(Buffer.from(hash('sha256', text)), Buffer.from(digest));
}
