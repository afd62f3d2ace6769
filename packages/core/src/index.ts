export type * from './adapter/capabilities.ts';
export type * from './adapter/contract.ts';
export { joinRecord, splitRecord } from './adapter/record-bytes.ts';
export { type Clock, sleep, systemClock, within } from './clock.ts';
export * from './errors.ts';
export { newId } from './id.ts';
export { type ManualClock, manualClock } from './manual-clock.ts';
