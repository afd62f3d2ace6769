import { formatDuration } from '@ackord/core';
import { html } from 'hono/html';
import { sparkline } from '../chart.ts';
import { figure, link, type Markup } from '../format.ts';
import type { Monitor, Watched } from '../monitor.ts';
import { STATES, table, tiles } from './layout.ts';

const MOST_QUEUES = 100;

export async function overviewPage(monitor: Monitor, filter: string): Promise<Markup> {
  return html`<div class="heading">
      <h1>Queues</h1>
      <form action="./"><input type="search" name="filter" value="${filter}" placeholder="Filter by name" aria-label="Filter by name"></form>
    </div>
    <div data-live="${link('live-queues', { filter })}">${await liveQueues(monitor, filter)}</div>`;
}

export async function liveQueues(monitor: Monitor, filter: string): Promise<Markup> {
  const names = (await monitor.names()).filter((name) => name.toLowerCase().includes(filter.toLowerCase()));
  const queues = await Promise.all(names.slice(0, MOST_QUEUES).map((name) => monitor.watch(name)));
  const totals = { ready: 0, delayed: 0, active: 0, dead: 0 };
  for (const { now } of queues) for (const state of STATES) totals[state] += now[state];
  const headings = ['Queue', 'Depth?', '#Ready', '#Delayed?', '#Active?', '#Dead', 'Waiting time?', '#Oldest'];
  const rest = html`<p class="hint">These are the first ${MOST_QUEUES} of ${figure(names.length)} queues. Filter to see others.</p>`;
  const empty = filter ? 'No queue has that name.' : 'No queue has messages yet.';
  return html`${tiles(totals)}${table(headings, queues.map(row), empty)}${names.length > MOST_QUEUES ? rest : ''}`;
}

function row({ name, history, now }: Watched): unknown[] {
  return [
    html`<a class="name" href="${link('queue', { name })}">${name}</a> ${now.isPaused ? html`<span class="badge paused">paused</span>` : ''}`,
    sparkline(history, { name: 'ready', of: (sample) => sample.ready }),
    figure(now.ready),
    figure(now.delayed),
    figure(now.active),
    now.dead > 0 ? html`<a class="alarm" href="${link('queue', { name, state: 'dead' })}">${figure(now.dead)}</a>` : 0,
    sparkline(history, { name: 'waiting', of: (sample) => sample.oldestReadyMs ?? 0 }),
    now.oldestReadyMs === undefined ? '–' : formatDuration(now.oldestReadyMs),
  ];
}
