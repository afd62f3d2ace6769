import { rmSync } from 'node:fs';
import { connect, defineMessage } from '@ackord/core';
import { serveDashboard } from '@ackord/dashboard';
import { startKestrelServer } from '@ackord/kestrel-server';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, inject, onTestFinished, test } from 'vitest';
import { findInstalled } from '../../../test/servers/programs.ts';
import { inNewNamespace, scratchFolder } from '../../../test/support/checkout.ts';

const MARKUP = '<img src=x onerror="document.title=1"></pre><script>document.title=1</script>';
const Job = defineMessage('<b>job');
const data = scratchFolder('dashboard');
let browser;
let kestrel;

async function findBrowser() {
  const found = await Promise.all(['chromium', 'chromium-browser', 'google-chrome'].map(findInstalled));
  const path = process.env.ACKORD_TEST_BROWSER ?? found.find(Boolean);
  if (!path) throw new Error('These tests need Chromium on the PATH, or its path in ACKORD_TEST_BROWSER');
  return path;
}

beforeAll(async () => {
  const args = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
  browser = await chromium.launch({ executablePath: await findBrowser(), args });
  kestrel = await startKestrelServer({ port: 0, data });
});

afterAll(async () => {
  await Promise.all([browser?.close(), kestrel?.close()]);
  rmSync(data, { recursive: true });
});

async function open(backend, options = {}, viewport = undefined) {
  const urls = { memory: 'memory://', kestrel: `kestrel://127.0.0.1:${kestrel.port}` };
  const url = inNewNamespace(urls[backend] ?? inject(`${backend}Url`));
  const client = await connect({ url, logger: { warn() {}, error() {} } });
  const server = await serveDashboard(client, { port: 0, ...options });
  const page = await browser.newPage({ viewport });
  const strays = [];
  page.on('request', (request) => request.url().startsWith(server.url) || strays.push(request.url()));
  page.on('pageerror', (error) => strays.push(error));
  page.on('dialog', (dialog) => dialog.accept());
  onTestFinished(async () => {
    await page.close();
    await server.close();
    await Promise.all([client.queue('jobs').purge(), client.queue('jobs').dead.purge()]);
    await client.close();
    expect(strays).toEqual([]);
  });
  await page.goto(server.url);
  return { client, page, server };
}

async function bury(client, bodies) {
  let left = bodies.length;
  const died = new Promise((resolve) => client.on('dead', () => --left === 0 && resolve()));
  await client.producer('jobs').sendBatch(bodies.map((body) => Job(body, { headers: { [MARKUP]: MARKUP } })));
  const consumer = await client.consume('jobs', ({ body }) => Promise.reject(new Error(body)), { maxAttempts: 1 });
  await died;
  await consumer.stop();
}

test.each(['memory', 'redis', 'postgres', 'kestrel'])(
  'on %s, dead letters appear live, are shown as text, and one group is redriven',
  async (backend) => {
    const { client, page } = await open(backend);
    await bury(client, [MARKUP, 'disk full', MARKUP]);
    await page.getByRole('link', { name: '3', exact: true }).click();
    await page.getByRole('link', { name: `Error: ${MARKUP}` }).click();
    await page.getByRole('link', { name: '<b>job' }).first().click();
    await page.getByRole('heading', { name: 'Headers' }).waitFor();
    const [error, body] = await page.locator('pre').allTextContents();
    expect(error).toContain(`Error: ${MARKUP}`);
    expect(JSON.parse(body)).toBe(MARKUP);
    expect(await page.locator('main img, main script, main b').count()).toBe(0);

    await page.getByRole('link', { name: 'jobs' }).click();
    await page.getByRole('row', { name: 'onerror' }).getByRole('button').click();
    await page.getByText('Redrove 2 dead letters.').waitFor();
    expect(await client.queue('jobs').stats()).toMatchObject({ ready: 2, dead: 1 });
    await page.getByRole('link', { name: 'ready' }).click();
    await page.getByRole('link', { name: '<b>job' }).last().click();
    expect(JSON.parse(await page.locator('pre').first().textContent())).toBe(MARKUP);
  },
);

test('on a phone, a visitor signs in, pauses a queue and sees the schedules, with nothing off the screen', async () => {
  const { client, page, server } = await open('memory', { token: 'secret' }, { width: 360, height: 700 });
  await bury(client, ['x'.repeat(500)]);
  await client.schedule(MARKUP, { cron: '0 3 1 1 *', queue: 'jobs', message: Job(1) });
  const signIn = async (token) => {
    await page.getByLabel('token').fill(token);
    await page.getByRole('button').click();
  };
  const fits = () => page.evaluate('document.documentElement.scrollWidth <= innerWidth');
  await signIn('wrong');
  await page.getByText('That is not the token.').waitFor();
  await signIn('secret');
  await page.getByRole('link', { name: 'Schedules' }).click();
  await page.getByText(MARKUP).waitFor();
  expect(await fits()).toBe(true);
  await page.getByRole('link', { name: 'jobs' }).click();
  await page.getByRole('button', { name: 'Pause' }).click();
  await page.getByRole('button', { name: 'Resume' }).waitFor();
  expect(await client.queue('jobs').isPaused()).toBe(true);
  await page.getByRole('link', { name: 'dead' }).click();
  await page.getByText('Error: xxx').waitFor();
  expect(await fits()).toBe(true);

  await server.close();
  expect(await page.getByRole('alert').filter({ hasText: 'out of date' }).textContent()).toContain('These figures');
});
