import { inspect } from 'node:util';
import { connect } from '@ackord/core';
import pg from 'pg';
import { expect, test } from 'vitest';
import { freePort } from '../../../test/servers/index.ts';
import { migrationSql, postgres } from '../src/index.ts';

const URL = 'postgres://app@127.0.0.1:1/app';

test.each([
  ['another scheme', 'redis://127.0.0.1:1', /must start with postgres/],
  ['an unknown parameter', `${URL}?shema=jobs`, /"shema" is not a known parameter/],
  ['a schema that would leave its quotes', `${URL}?schema=a"b`, /"schema" must be/],
  ['a reserved schema', { url: URL, schema: 'pg_jobs' }, /"schema" must be/],
  ['a count that is not one', `${URL}?maxConnections=many`, /"maxConnections" must be a whole number/],
  ['an unknown option', { url: URL, ssl: true }, /"ssl" is not an option.*"connection"/],
  ['a single client', new pg.Client(URL), /not a single Client/],
  ['a URL with a pool', { url: URL, pool: new pg.Pool() }, /either/],
  ['no address', {}, /either/],
])('postgres() refuses %s', (_, source, message) => {
  expect(() => postgres(source)).toThrow(
    expect.objectContaining({ code: 'USAGE', message: expect.stringMatching(message) }),
  );
});

test('migrationSql() refuses a name that is not plain', () => {
  expect(() => migrationSql("x'; drop schema public; --")).toThrow(/"schema" must be/);
});

test.each(['hunter2', 'a?hunter2', 'a/hunter2', 'a#hunter2'])('no error shows the password %s', async (password) => {
  const url = `postgres://app:${password}@127.0.0.1:${await freePort()}/app`;
  const error = await (async () => connect({ adapter: postgres(url) }))().catch((error) => error);
  expect(error.code).toMatch(/UNAVAILABLE|USAGE/);
  expect(inspect(error, { depth: 9, showHidden: true })).not.toContain('hunter2');
});
