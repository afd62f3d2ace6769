import type { Message, Queue } from '@ackord/core';
import { html } from 'hono/html';
import { bodyText, cut, link, type Markup, moment } from '../format.ts';
import { promptly } from '../monitor.ts';
import { lettersOf } from './dead.ts';
import { action } from './layout.ts';

const LONGEST_BODY = 100_000;
const PEEKED = 100;

export async function findMessage(queue: Queue, id: string, isDead: boolean): Promise<Message | undefined> {
  if (isDead) {
    for await (const letter of lettersOf(queue, 1, (each) => each.id === id)) return letter;
    return undefined;
  }
  if (queue.capabilities.lookup) return promptly(queue.get(id));
  return (await promptly(queue.peek({ limit: PEEKED }))).find((message) => message.id === id);
}

export function messagePage(name: string, message: Message | undefined, mayRedrive: boolean): Markup {
  const back = html`<a href="${link('queue', { name, state: message?.failure && 'dead' })}">${name}</a>`;
  if (!message) return html`<h1>${back}</h1><p class="card empty">That message is no longer here.</p>`;
  const { id, type, attempt, sentAt, dueAt, headers, body, failure } = message;
  const facts = [
    ['Id', html`<code>${id}</code>`],
    ['State', failure ? `dead: ${failure.reason}` : 'state' in message ? message.state : 'ready'],
    ['Attempt', attempt],
    ['Sent', moment(sentAt)],
    failure ? ['Died', moment(failure.at)] : ['Due', moment(dueAt)],
  ];
  const section = (title: string, text: string) => html`<h2>${title}</h2><pre class="card">${text}</pre>`;
  const error = failure?.error;
  const headline = `${error?.name}: ${error?.message}`;
  const errorText = error?.stack?.startsWith(headline) ? error.stack : `${headline}\n${error?.stack ?? ''}`;
  return html`<div class="heading">
      <h1>${back} / ${type ?? 'untyped'}</h1>
      ${mayRedrive ? action('Redrive', link('redrive', { name, id })) : ''}
    </div>
    <dl class="card facts">${facts.map(([term, value]) => html`<dt>${term}</dt><dd>${value}</dd>`)}</dl>
    ${error ? section('Error', cut(errorText, LONGEST_BODY)) : ''}
    ${section('Body', bodyText(body, LONGEST_BODY, 2))}
    ${Object.keys(headers).length > 0 ? section('Headers', bodyText(headers, LONGEST_BODY, 2)) : ''}`;
}
