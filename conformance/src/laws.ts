/** What a case can prove: a numbered law, or a feature that is built on them. */
export const LAWS = {
  1: 'Stored',
  2: 'At least once',
  3: 'Intact',
  4: 'In order',
  5: 'Not early',
  6: 'One holder',
  7: 'Recovered',
  8: 'Fenced',
  9: 'Retried',
  10: 'Timed out',
  11: 'Kept',
  12: 'Routed',
  13: 'Fair',
  14: 'Prompt',
  15: 'Stops',
  16: 'Apart',
  17: 'Poison is isolated',
  18: 'Priority',
  19: 'Unique',
  20: 'Groups',
  21: 'Transactions',
  contract: 'Adapter contract',
  capabilities: 'Capabilities',
  bare: 'Bare items',
  lookup: 'Lookup',
  registry: 'Registry',
  consuming: 'Consuming',
  moving: 'Peeking and moving',
  pause: 'Pause',
  schedules: 'Schedules',
  topics: 'Topics',
  rateLimits: 'Rate limits',
  batches: 'Batch handlers',
  isolation: 'Process isolation',
  model: 'Model',
} as const;

/** A law's number, or a feature's name. */
export type Law = keyof typeof LAWS;

/** Such as `Law 4 (In order)` or `Lookup`. */
export function nameLaw(law: Law): string {
  return typeof law === 'number' ? `Law ${law} (${LAWS[law]})` : LAWS[law];
}
