import type { MessageOf } from 'ackord';
import type { ReportDue } from './messages.ts';
import type { Records } from './records.ts';

const HOUR = 3_600_000;
const REPORT_HOUR = 2;

/** When the report is due, in UTC. */
export const NIGHTLY = `0 ${REPORT_HOUR} * * *`;

/** Sums up the day before the schedule's tick. */
export class WriteReport {
  readonly #records: Records;

  constructor(records: Records) {
    this.#records = records;
  }

  handle({ sentAt }: MessageOf<typeof ReportDue>): Promise<void> {
    // Not from the clock, nor from dueAt: a retry a day later must still sum up the same day.
    const dayBefore = new Date(sentAt.getTime() - (24 + REPORT_HOUR) * HOUR);
    return this.#records.writeReport(dayBefore.toISOString().slice(0, 10));
  }
}
