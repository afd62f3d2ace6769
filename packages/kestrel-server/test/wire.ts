// Encoders written from the formats' descriptions, so that the server's own are not tested against themselves.

export function binaryRequest({ opcode, opaque = 0, key = '', expiry = undefined, value = Buffer.alloc(0) }) {
  const extras = Buffer.alloc(expiry === undefined ? 0 : 8);
  if (expiry !== undefined) extras.writeInt32BE(expiry, 4);
  const header = Buffer.alloc(24);
  header[0] = 0x80;
  header[1] = opcode;
  header.writeUInt16BE(key.length, 2);
  header[4] = extras.length;
  header.writeUInt32BE(extras.length + key.length + value.length, 8);
  header.writeUInt32BE(opaque, 12);
  return Buffer.concat([header, extras, Buffer.from(key, 'latin1'), value]);
}

export function int32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32LE(value);
  return bytes;
}

export function itemBlock(item, expiresAt = 0) {
  const times = Buffer.alloc(16);
  times.writeBigInt64LE(BigInt(Date.UTC(2026, 0)));
  times.writeBigInt64LE(BigInt(expiresAt), 8);
  return Buffer.concat([int32(16 + item.length), times, Buffer.from(item, 'latin1')]);
}

export const record = (opcode, ...fields) => Buffer.concat([Buffer.from([opcode]), ...fields]);
export const adds = (...items) => Buffer.concat(items.map((item) => record(2, itemBlock(item))));
