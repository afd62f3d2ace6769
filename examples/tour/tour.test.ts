import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';

const folder = mkdtempSync(join(tmpdir(), 'ackord-tour-'));
afterAll(() => rmSync(folder, { recursive: true }));

function tour(name, text) {
  const file = join(folder, name);
  if (text !== undefined) writeFileSync(file, text);
  const args = [...process.execArgv, join(import.meta.dirname, 'main.ts'), file];
  return new Promise((resolve) => {
    execFile(process.execPath, args, { env: { ...process.env, ACKORD_URL: '' } }, (error, stdout, stderr) => {
      resolve({ code: error?.code ?? 0, handled: stdout.match(/handled \S+ [{["\d].*/g), stderr });
    });
  });
}

test('a file with a BOM, CRLF and blank lines reads like a clean one, and a bad line is named', async () => {
  const sample = readFileSync(join(import.meta.dirname, 'sample.jsonl'), 'utf8');
  const run = await tour('saved.jsonl', `\uFEFF${sample.replaceAll('\n', '\r\n\r\n')}{oops\r\n9007199254740993\r\n7`);
  expect(run.handled).toEqual([
    'handled email/welcome {"to":"new@example.com","plan":"pro"}',
    'handled charge {"order":"A-1","cents":4200}',
    'handled untyped {"note":"Any other JSON is sent as an untyped message: café ☕"}',
    'handled untyped 7',
  ]);
  expect(run.stderr).toMatch(/line 7: .*JSON.*\n.*line 8: a number past 2\^53/);
  expect(run.code).toBe(1);
});

test('a missing file is named', async () => {
  expect(await tour('missing.jsonl')).toMatchObject({ code: 1, stderr: expect.stringContaining('missing.jsonl') });
});
