import type { QueueStats } from '@ackord/core';
import { html } from 'hono/html';
import { figure, type Markup } from '../format.ts';

export const STATES = ['ready', 'delayed', 'active', 'dead'] as const;

export function page(title: string, content: Markup, backend?: string): Markup {
  const navigation = html`<nav><a href="./">Queues</a><a href="schedules">Schedules</a></nav><span class="badge">${backend}</span>`;
  return html`<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>${title} · Ackord</title>
    <link rel="icon" href="icon.svg">
    <link rel="stylesheet" href="style.css">
    <script type="module" src="live.js"></script>
  </head>
  <body>
    <header><a class="brand" href="./"><img src="icon.svg" alt="">Ackord</a>${backend ? navigation : ''}</header>
    <main><p id="problem" class="notice failed" role="alert" hidden></p>${content}</main>
  </body>
</html>`;
}

export function tiles(stats: QueueStats): Markup {
  const tile = (state: (typeof STATES)[number]) =>
    html`<div class="card tile"><dt class="key ${state}">${state}</dt><dd>${figure(stats[state])}</dd></div>`;
  return html`<dl class="tiles">${STATES.map(tile)}</dl>`;
}

/** A heading that starts with `#` is of a column of numbers, and one that ends with `?` is left out on a phone. */
export function table(headings: readonly string[], rows: readonly (readonly unknown[])[], empty: string): Markup {
  if (rows.length === 0) return html`<p class="card empty">${empty}</p>`;
  const classes = headings.map((text) => `${text.startsWith('#') ? 'number' : ''} ${text.endsWith('?') ? 'wide' : ''}`);
  const head = headings.map((text, column) => html`<th class="${classes[column]}">${text.replace(/^#|\?$/g, '')}</th>`);
  const body = rows.map(
    (row) => html`<tr>${row.map((cell, column) => html`<td class="${classes[column]}">${cell}</td>`)}</tr>`,
  );
  return html`<div class="card rows"><table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>`;
}

/** A button that posts to `target`, after `question` if there is one. */
export function action(label: string, target: string, question?: string): Markup {
  return html`<form method="post" action="${target}" data-confirm="${question}"><button>${label}</button></form>`;
}

export function signIn(hasFailed: boolean): Markup {
  return html`<form class="card sign-in" method="post" action="sign-in">
    <label for="token">This dashboard needs its token.</label>
    <input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
    ${hasFailed ? html`<p class="notice failed">That is not the token.</p>` : ''}
    <button>Sign in</button>
  </form>`;
}
