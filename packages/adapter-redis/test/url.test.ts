import { inspect } from 'node:util';
import { UsageError } from '@ackord/core';
import { expect, test } from 'vitest';
import { targetOf } from '../src/target.ts';
import { parseUrl } from '../src/url.ts';

test.each([
  ['redis://cache', { host: 'cache', port: 6379 }],
  ['redis://[::1]:7000/3', { host: '::1', port: 7000, db: 3 }],
  ['redis://:p%40ss:word@cache?db=2&family=6', { host: 'cache', port: 6379, password: 'p@ss:word', db: 2, family: 6 }],
  ['redis://ada:a@b@cache/', { host: 'cache', port: 6379, username: 'ada', password: 'a@b' }],
  ['rediss://cache:6380', { host: 'cache', port: 6380, tls: { servername: 'cache' } }],
])('%s names one server', (url, options) => {
  expect(parseUrl(url).options).toEqual(options);
});

test('a cluster URL has several hosts, and may ask for TLS and replicas', () => {
  expect(parseUrl('redis+cluster://:secret@a:7000,b,[::1]:7002?tls=true&replicas=1&replicaTimeout=500')).toEqual({
    options: { password: 'secret', tls: {} },
    seeds: [
      { host: 'a', port: 7000 },
      { host: 'b', port: 6379 },
      { host: '::1', port: 7002 },
    ],
    replicas: 1,
    replicaTimeout: 500,
  });
});

test.each(['/main/4?', '/4?name=main&'])('a sentinel URL names its primary and database: %s', (rest) => {
  expect(parseUrl(`redis+sentinel://:data@a,b:26380${rest}sentinelPassword=watch`).options).toEqual({
    sentinels: [
      { host: 'a', port: 26379 },
      { host: 'b', port: 26380 },
    ],
    name: 'main',
    db: 4,
    password: 'data',
    sentinelPassword: 'watch',
  });
});

test.each([
  ['redis://:hunter2@a,b', /several hosts/],
  ['redis://:hunter2@', /host/],
  ['redis://:hunter2@a:99999', /port/],
  ['redis://:hunter2@a/jobs', /whole number as its database/],
  ['redis://:hunter2@a?replica=1', /unknown parameter "replica"/],
  ['redis://:hunter2@a?tls=no', /tls=true/],
  ['redis://:hunter2@a?ca=missing.pem', /ca file/],
  ['redis://:hunter2@a?replicaTimeout=0', /from 1 to 4000/],
  ['redis://:hunter2%@a', /%25/],
  ['redis://ada:1?hunter2@a', /escape/],
  ['redis://ada:hunter2/x@a', /escape/],
  ['redis+cluster://:hunter2@a/1', /database 0/],
  ['redis+sentinel://:hunter2@a', /primary's name/],
  ['http://:hunter2@a', /must look like/],
  [{ url: 'redis://:hunter2@a', replica: 1 }, /no option "replica"/],
  [{ password: 'hunter2' }, /needs a url/],
  [{ client: { password: 'hunter2' } }, /ioredis/],
  [{ sendCommand() {}, password: 'hunter2' }, /ioredis/],
  [undefined, /takes a URL/],
])('%j is refused, without its password', async (source, message) => {
  const error = await (async () => targetOf(source as never))().catch((error) => error);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(message);
  expect(inspect(error, { depth: 10 })).not.toContain('hunter2');
});
