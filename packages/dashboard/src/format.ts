import { formatDuration } from '@ackord/core';
import { html } from 'hono/html';

/** Markup. Whatever else is put into the `html` template is escaped, and so shown as text. */
export type Markup = ReturnType<typeof html>;

export function figure(count: number): string {
  return count.toLocaleString('en-US');
}

export function cut(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}

/** Such as "3m ago", with the exact time on hover. */
export function moment(date: Date): Markup {
  const ms = date.getTime() - Date.now();
  const text = Math.abs(ms) < 1000 ? 'now' : ms < 0 ? `${formatDuration(-ms)} ago` : `in ${formatDuration(ms)}`;
  const exact = Number.isNaN(ms) ? '' : date.toISOString();
  return html`<time datetime="${exact}" title="${exact}">${text}</time>`;
}

/** The start of a body: JSON, or hexadecimal for bytes. */
export function bodyText(body: unknown, most: number, indent?: number): string {
  if (body instanceof Uint8Array) {
    const hex = Buffer.from(body.subarray(0, most)).toString('hex').replace(/../g, '$& ');
    return cut(`${figure(body.length)} bytes: ${hex}`, most);
  }
  // A codec's values may be more than JSON has.
  const plain = (_: string, value: unknown) =>
    typeof value === 'bigint' ? `${value}n` : value instanceof Map || value instanceof Set ? [...value] : value;
  try {
    return cut(JSON.stringify(body, plain, indent) ?? 'undefined', most);
  } catch {
    return 'This body cannot be shown as JSON.';
  }
}

/** A relative address. Names go in the query, where `.` and `..` mean nothing. */
export function link(page: string, query: Record<string, string | undefined>): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return `${page}?${new URLSearchParams(given)}`;
}
