import { formatDuration, type Message, type MessageState, type Queue } from '@ackord/core';
import { html } from 'hono/html';
import { chart } from '../chart.ts';
import { bodyText, figure, link, type Markup, moment } from '../format.ts';
import { promptly, type Watched } from '../monitor.ts';
import type { Notice } from '../redrives.ts';
import { action, STATES, table, tiles } from './layout.ts';

const PAGE_SIZE = 20;

/** What every part of a queue's page is drawn from. */
export interface QueueView {
  readonly queue: Queue;
  readonly watched: Watched;
  readonly notice: Notice | undefined;
  readonly readOnly: boolean;
}

export function queuePage(view: QueueView, state: string, content: Markup): Markup {
  const { name } = view.queue;
  const tab = (each: string) =>
    html`<a href="${link('queue', { name, state: each })}" aria-current="${each === state ? 'page' : 'false'}">${each}</a>`;
  return html`<div data-live="${link('live-queue', { name })}">${liveQueue(view)}</div>
    <nav class="tabs">${STATES.map(tab)}</nav>
    ${content}`;
}

export function liveQueue({
  queue: { name, capabilities },
  watched: { history, now },
  notice,
  readOnly,
}: QueueView): Markup {
  const toggle = now.isPaused ? action('Resume', link('resume', { name })) : action('Pause', link('pause', { name }));
  const depths = (['ready', 'delayed', 'active'] as const).map((state) => ({
    name: state,
    of: (sample: typeof now) => sample[state],
  }));
  const waiting =
    now.ready > 0 && now.oldestReadyMs === undefined
      ? html`<p class="card empty">This backend does not tell how long messages wait.</p>`
      : chart(
          'Waiting time',
          history,
          [{ name: 'waiting', of: (sample) => sample.oldestReadyMs ?? 0 }],
          formatDuration,
        );
  return html`<div class="heading">
      <h1>${name} ${now.isPaused ? html`<span class="badge paused">paused</span>` : ''}</h1>
      ${capabilities.registry && !readOnly ? toggle : ''}
    </div>
    ${notice ? html`<p class="notice ${notice.state}" role="status">${notice.text}</p>` : ''}
    ${tiles(now)}
    <div class="charts">${chart('Depth', history, depths, figure)}${waiting}</div>`;
}

export async function messageList(queue: Queue, state: MessageState, cursor: string | undefined): Promise<Markup> {
  const { name, capabilities } = queue;
  if (!capabilities.lookup) {
    if (state !== 'ready') return html`<p class="card empty">This backend cannot list ${state} messages.</p>`;
    return messageTable(name, await promptly(queue.peek({ limit: PAGE_SIZE })), 'No message is ready.');
  }
  const page = await promptly(queue.list({ state, cursor, limit: PAGE_SIZE }));
  const next = html`<p class="hint"><a href="${link('queue', { name, state, cursor: page.cursor })}">Next page</a></p>`;
  return html`${messageTable(name, page.messages, `No message is ${state}.`)}${page.cursor ? next : ''}`;
}

/** `dead` says that they are the dead letters of the queue `name`. */
export function messageTable(name: string, messages: readonly Message[], empty: string, dead?: 'yes'): Markup {
  const rows = messages.map(({ id, type, body, attempt, dueAt, failure }) => [
    html`<a class="name" href="${link('message', { name, id, dead })}">${type ?? 'untyped'}</a>`,
    html`<code>${bodyText(body, 100)}</code>`,
    attempt,
    moment(failure?.at ?? dueAt),
  ]);
  return table(['Type', 'Body', '#Attempt?', dead ? '#Died' : '#Due'], rows, empty);
}
