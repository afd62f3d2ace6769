import { type DeadLetter, describeError, isInDeadGroup, type Queue, systemClock, within } from '@ackord/core';
import { figure } from './format.ts';

/** A redrive that ends within this is reported by the page that follows it. */
const QUICK_MS = 1500;
const NOTICE_MS = 60_000;

/** What became of a queue's last redrive. */
export interface Notice {
  readonly text: string;
  readonly state: 'running' | 'done' | 'failed';
  readonly at: number;
}

/** Runs redrives in the background, one for a queue at a time, since a large one outlasts a request. */
export class Redrives {
  readonly #notices = new Map<string, Notice>();

  noticeOf(queue: string): Notice | undefined {
    for (const [name, { state, at }] of this.#notices) {
      if (state !== 'running' && Date.now() - at > NOTICE_MS) this.#notices.delete(name);
    }
    return this.#notices.get(queue);
  }

  /** Redrives one letter, one group, or with neither all of them. False if another redrive is still running. */
  async start(queue: Queue, { id, group }: { id?: string | undefined; group?: string | undefined }): Promise<boolean> {
    if (this.noticeOf(queue.name)?.state === 'running') return false;
    const tell = (state: Notice['state'], text: string) =>
      this.#notices.set(queue.name, { state, text, at: Date.now() });
    const where = (letter: DeadLetter) =>
      (id === undefined || letter.id === id) && (group === undefined || isInDeadGroup(letter, group));
    tell('running', 'Redriving…');
    const done = queue.dead
      .redrive({
        where: id === undefined && group === undefined ? undefined : where,
        onProgress: ({ redriven, seen, total }) => {
          tell('running', `Redriving: ${figure(redriven)} sent back, ${Math.floor((100 * seen) / total)}% looked at.`);
        },
      })
      .then(
        (count) => tell('done', `Redrove ${figure(count)} dead ${count === 1 ? 'letter' : 'letters'}.`),
        (error) => tell('failed', `The redrive stopped, and lost nothing: ${describeError(error)}`),
      );
    await within(systemClock, QUICK_MS, done);
    return true;
  }
}
