import { formatDuration } from '@ackord/core';
import { html } from 'hono/html';
import type { Markup } from './format.ts';
import type { Sample } from './monitor.ts';

const WIDTH = 600;
const HEIGHT = 100;
const SHORTEST_SPAN = 30_000;

/** One line of a chart. `name` is also its CSS class. */
export interface Series {
  readonly name: string;
  readonly of: (sample: Sample) => number;
}

/** The least of 1, 2 and 5 times a power of ten that is not below `value`. */
function ceiling(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

function plot(history: readonly Sample[], lines: readonly Series[], label: string) {
  const end = history.at(-1)?.at ?? 0;
  const span = Math.max(end - (history[0]?.at ?? 0), SHORTEST_SPAN);
  const top = ceiling(Math.max(...lines.flatMap((line) => history.map(line.of))));
  const x = ({ at }: Sample) => (WIDTH * (1 - (end - at) / span)).toFixed(1);
  const paths = lines.map(({ name, of }) => {
    const points = history.map((sample) => `${x(sample)},${(HEIGHT * (1 - of(sample) / top)).toFixed(1)}`).join(' ');
    const start = x(history[0] as Sample);
    return html`<g class="${name}"><path class="area" d="M${start},${HEIGHT} ${points} V${HEIGHT}Z"/><path class="line" d="M${points} h0"/></g>`;
  });
  const svg = html`<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${label}">${paths}</svg>`;
  return { svg, top, span };
}

export function sparkline(history: readonly Sample[], line: Series): Markup {
  return html`<span class="spark">${plot(history, [line], `${line.name} over time`).svg}</span>`;
}

export function chart(
  title: string,
  history: readonly Sample[],
  lines: readonly Series[],
  unit: (value: number) => string,
): Markup {
  const { svg, top, span } = plot(history, lines, `${title} over time`);
  const legend = lines.length > 1 ? lines.map(({ name }) => html`<span class="key ${name}">${name}</span>`) : '';
  return html`<figure class="card">
    <figcaption><strong>${title}</strong> ${legend}</figcaption>
    <div class="plot"><span class="top">${unit(top)}</span>${svg}</div>
    <div class="axis"><span>${formatDuration(span)} ago</span><span>now</span></div>
  </figure>`;
}
