import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { startKestrelServer } from '@ackord/kestrel-server';
import { afterAll, beforeAll, inject, onTestFinished } from 'vitest';

export { next } from '../../core/test/support.ts';

export const BACKENDS = ['memory', 'redis', 'postgres', 'kestrel'];

export const newNamespace = () => `t${randomUUID().slice(0, 13)}`;

/** Each backend's URL, once the file's tests run. */
export function useBackends() {
  const urls = { memory: 'memory://', redis: inject('redisUrl'), postgres: inject('postgresUrl'), kestrel: '' };
  let data;
  let server;
  beforeAll(async () => {
    data = mkdtempSync(join(tmpdir(), 'ackord-kestrel-'));
    server = await startKestrelServer({ data, host: '127.0.0.1', port: 0 });
    urls.kestrel = `kestrel://127.0.0.1:${server.port}`;
  });
  afterAll(async () => {
    await server?.close();
    rmSync(data, { recursive: true, force: true });
  });
  return urls;
}

/** A folder with these files, which lasts for one test. */
export function folderWith(files) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'ackord-app-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return folder;
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
