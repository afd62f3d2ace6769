import { expect, test } from 'vitest';
import { anchorsOf, blocksOf, classify, relativeLinksOf } from './markdown.ts';

test('blocks are found in lists, after tildes and with CRLF, and not inside a longer fence', () => {
  const page = ['\uFEFF```ts', 'a', '```', '- item', '  ~~~ts redis', '  b', '  ~~~', '````md', '```js', '```', '````'];
  expect(blocksOf(page.join('\r\n'))).toEqual([
    { line: 1, fence: 'ts', code: 'a\n' },
    { line: 5, fence: 'ts redis', code: 'b\n' },
    { line: 8, fence: 'md', code: '```js\n```\n' },
  ]);
});

test.each([
  ['ts', { use: 'run', backend: 'memory' }],
  ['ts postgres', { use: 'run', backend: 'postgres' }],
  ['ts file=jobs.ts', { use: 'file', file: 'jobs.ts', backend: 'memory' }],
  ['ts redis file=jobs.test.ts', { use: 'test', file: 'jobs.test.ts', backend: 'redis' }],
  ['json file=ackord.json', { use: 'file', file: 'ackord.json' }],
  ['jsonc', { use: 'text' }],
  ['', { use: 'text' }],
])('a "%s" block is classified', (fence, kind) => {
  expect(classify(fence)).toEqual(kind);
});

test.each([
  'typescript',
  'js',
  'javascript',
  'TS',
  'ts skip',
  'ts{1}',
  'ts redis postgres',
  'ts file=../a.ts',
  'ts file=a.js',
])('a "%s" block is refused', (fence) => {
  expect(() => classify(fence)).toThrow(/Cannot check/);
});

test('links are found outside code, and anchors are made as on GitHub', () => {
  const page =
    '# The `at` option, again\n[a](a.md#b) ![c](c.svg "c") [d](https://d.test) `e[0](f)`\n[g]: g.md\n## Two\n## Two';
  expect(relativeLinksOf(page)).toEqual(['a.md#b', 'c.svg', 'g.md']);
  expect([...anchorsOf(page)]).toEqual(['the-at-option-again', 'two', 'two-1']);
});
