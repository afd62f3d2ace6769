import { type DeadGroup, type DeadLetter, isInDeadGroup, type Queue, summarizeDead } from '@ackord/core';
import { html } from 'hono/html';
import { figure, link, type Markup, moment } from '../format.ts';
import { action, table } from './layout.ts';
import { messageTable, type QueueView } from './queue.ts';

/** How many letters a page reads unless it is asked to read them all. */
const QUICK_READ = 10_000;
/** Without `lookup`, reading more than this many means going through them all. */
const GLANCE = 100;
const MOST_GROUPS = 50;
const LETTERS_SHOWN = 20;

/** The first `most` letters that pass `where`. */
export async function* lettersOf(queue: Queue, most: number, where = (_letter: DeadLetter) => true) {
  let count = 0;
  for await (const letter of queue.dead.list()) {
    if (!where(letter)) continue;
    yield letter;
    if (++count >= most) return;
  }
}

export async function deadGroups({ queue, watched, readOnly }: QueueView, readsAll: boolean): Promise<Markup> {
  const { name } = queue;
  const { dead } = watched.now;
  const isPartial = !readsAll && dead > QUICK_READ;
  const most = isPartial ? (queue.capabilities.lookup ? QUICK_READ : GLANCE) : Number.POSITIVE_INFINITY;
  const { total, groups } = await summarizeDead(lettersOf(queue, most));
  const row = ({ key, count, error, reason, types, lastAt }: DeadGroup) => [
    `${figure(count)}${isPartial ? '+' : ''}`,
    html`<a class="error" href="${link('queue', { name, state: 'dead', group: key })}">${error || `No error: ${reason}`}</a>
      <span class="hint">${reason} · ${types.map((type) => type ?? 'untyped').join(', ')}</span>`,
    moment(lastAt),
    readOnly
      ? ''
      : action('Redrive', link('redrive', { name, group: key }), 'Redrive every dead letter with this error?'),
  ];
  const shown = groups.slice(0, MOST_GROUPS);
  const rest = total - shown.reduce((sum, group) => sum + group.count, 0);
  const all = link('queue', { name, state: 'dead', all: 'yes' });
  return html`${table(['#Count', 'Error', '#Last?', '#'], shown.map(row), 'There are no dead letters.')}
    <div class="heading">
      <p class="hint">
        ${rest > 0 ? `${figure(rest)} more have other errors.` : ''}
        ${isPartial ? html`Grouped from the oldest ${figure(total)} of ${figure(dead)}. <a href="${all}">Read them all</a>` : ''}
      </p>
      ${total > 0 && !readOnly ? action('Redrive all', link('redrive', { name }), `Redrive all ${figure(dead)} dead letters?`) : ''}
    </div>`;
}

export async function deadGroupLetters(queue: Queue, key: string): Promise<Markup> {
  const letters: DeadLetter[] = [];
  for await (const letter of lettersOf(queue, LETTERS_SHOWN, (each) => isInDeadGroup(each, key))) letters.push(letter);
  return html`<p class="hint">The oldest with the error <code>${letters[0]?.failure.error?.message.slice(0, 300)}</code></p>
    ${messageTable(queue.name, letters, 'No dead letter has that error any more.', 'yes')}`;
}
