import { request } from 'node:http';
import { memory } from '@ackord/adapter-memory';
import { connect, untyped } from '@ackord/core';
import { dashboard, serveDashboard } from '@ackord/dashboard';
import { expect, onTestFinished, test } from 'vitest';

async function open() {
  const client = await connect({ adapter: memory() });
  onTestFinished(() => client.close());
  await client.producer('q').send(untyped('private'));
  return client;
}

async function serve(options = {}) {
  const client = await open();
  const server = await serveDashboard(client, { port: 0, ...options });
  onTestFinished(() => server.close());
  // fetch would not send these headers as given.
  const status = (method, path, headers = {}) =>
    new Promise((resolve, reject) => {
      request(server.url + path, { method, headers }, (response) => resolve(response.resume().statusCode))
        .on('error', reject)
        .end();
    });
  return { client, url: server.url, status };
}

test('it listens on loopback, and refuses to be reachable from elsewhere without a token', async () => {
  expect((await serve()).url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/$/);
  const client = await open();
  for (const options of [{ host: '0.0.0.0' }, { hosts: ['queues.example.com'] }, { token: '' }]) {
    await expect(serveDashboard(client, { port: 0, ...options })).rejects.toThrow(/token/);
  }
  expect(() => dashboard(client)).toThrow(/needs a token, or an authorize function/);
});

test('foreign hosts and other sites are refused, and change nothing', async () => {
  const { client, url, status } = await serve();
  for (const host of ['evil.example', 'localhost.evil.example:80', '127.0.0.1.evil.example']) {
    expect(await status('GET', '', { host })).toBe(403);
  }
  const link = { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document', 'sec-fetch-user': '?1' };
  const others = [{ origin: 'http://evil.example' }, { origin: 'null' }, { 'sec-fetch-site': 'same-site' }, link];
  for (const headers of others) expect(await status('POST', 'pause?name=q', headers)).toBe(403);
  expect(await status('GET', 'live-queues', { 'sec-fetch-site': 'cross-site' })).toBe(403);
  expect(await status('GET', 'pause?name=q')).toBe(404);
  expect(await client.queue('q').isPaused()).toBe(false);

  expect(await status('GET', '', link)).toBe(200);
  expect(await status('POST', 'pause?name=q', { origin: new URL(url).origin })).toBe(303);
  expect(await client.queue('q').isPaused()).toBe(true);
});

test('with a token, no page or action is open without it', async () => {
  const { status } = await serve({ token: 'secret' });
  for (const path of ['', 'queue?name=q', 'live-queues', 'live-queue?name=q', 'message?name=q', 'schedules']) {
    expect(await status('GET', path)).toBe(401);
    expect(await status('GET', path, { authorization: 'Bearer secre' })).toBe(401);
    expect(await status('GET', path, { authorization: 'Bearer secret' })).toBe(200);
  }
  expect(await status('POST', 'redrive?name=q', { cookie: 'ackord-dashboard=secret' })).toBe(401);
});

test('mounted, it answers under its path, to its hosts, for whom the application allows', async () => {
  const handle = dashboard(await open(), {
    basePath: '/admin/queues',
    hosts: ['app.example.com'],
    authorize: async (request) => request.headers.get('x-role') === 'admin',
    readOnly: true,
  });
  const ask = (path, init = {}) =>
    handle(new Request(`https://app.example.com/admin/queues${path}`, { headers: { 'x-role': 'admin' }, ...init }));
  expect((await ask('')).headers.get('location')).toBe('/admin/queues/');
  const page = await (await ask('/queue?name=q')).text();
  expect(page).toContain('&quot;private&quot;');
  expect(page).not.toContain('Pause');
  expect((await ask('/', { headers: {} })).status).toBe(401);
  expect((await ask('/pause?name=q', { method: 'POST' })).status).toBe(403);
  expect((await ask('/queue?name=<b>')).status).toBe(400);
});
