import type { Client } from '@ackord/core';
import { html } from 'hono/html';
import { link, type Markup, moment } from '../format.ts';
import { promptly } from '../monitor.ts';
import { table } from './layout.ts';

export async function schedulesPage(client: Client): Promise<Markup> {
  const { registry } = client.capabilities;
  const schedules = registry ? await promptly(client.schedules()) : [];
  const rows = schedules.map(({ id, cron, timeZone, queue, type, missed, nextAt }) => [
    html`<span class="name">${id}</span>`,
    html`<code>${cron}</code> <span class="hint">${timeZone}</span>`,
    html`<a href="${link('queue', { name: queue })}">${queue}</a>`,
    type ?? 'untyped',
    missed,
    nextAt ? moment(nextAt) : 'never',
  ]);
  const empty = registry ? 'There are no schedules.' : 'This backend has no schedules.';
  return html`<div class="heading"><h1>Schedules</h1></div>
    ${table(['Schedule', 'Cron', 'Queue', 'Type?', 'If missed?', '#Next'], rows, empty)}`;
}
