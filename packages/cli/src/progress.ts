import { figure } from './output.ts';

const WIDTH = 30;
const FIRST_DRAW = 300;
const REDRAW = 100;

/** A bar on standard error. It shows only in a terminal, and only once the work has taken a moment. */
export class Progress {
  readonly #label: string;
  #nextDrawAt = performance.now() + FIRST_DRAW;
  #isShown = false;

  private constructor(label: string) {
    this.#label = label;
  }

  /** Runs `work` with a bar, and takes the bar away when it ends. */
  static during<Result>(label: string, work: (progress: Progress) => Promise<Result>): Promise<Result> {
    const progress = new Progress(label);
    return work(progress).finally(() => progress.#isShown && process.stderr.write('\r\x1b[K'));
  }

  /** `share` is from 0 to 1, if the total is known. */
  show(count: number, share?: number): void {
    if (!process.stderr.isTTY || performance.now() < this.#nextDrawAt) return;
    this.#nextDrawAt = performance.now() + REDRAW;
    this.#isShown = true;
    const done = Math.min(share ?? Number.NaN, 1);
    const bar = done >= 0 ? `${'█'.repeat(done * WIDTH).padEnd(WIDTH, '░')} ${Math.floor(done * 100)}% ` : '';
    process.stderr.write(`\r\x1b[K${this.#label} ${bar}${figure(count)}`);
  }
}
