const MIB = 1024 * 1024;

/** The limits that Ackord refuses input past. */
export const LIMITS = Object.freeze({
  /** Bytes of one message's encoded body and headers. */
  messageBytes: 16 * MIB,
  /** Levels of arrays and objects in a body. */
  nesting: 100,
  queueNameLength: 80,
  typeLength: 200,
  /** Characters of a group or unique key. */
  keyLength: 1024,
  /** Milliseconds of any duration: 100 years. */
  duration: 100 * 365.25 * 86_400_000,
  /** Bytes that one client keeps of sends which the store has yet to confirm. */
  unconfirmedBytes: 256 * MIB,
  /** Bytes of a scheduled message. */
  scheduledBytes: 64 * 1024,
});
