// The Redis adapter with one fault, which the URL's fragment names. Worker processes load it as `adapterModule`.
import { redis } from '@ackord/adapter-redis';
import { wrapAdapter } from '../../conformance/src/harness/wrap-adapter.ts';
import { changeRecords, newToken } from '../../conformance/test/tamper.ts';

export const BREAKAGES = {
  lost: (inner) => ({ send: (queue, records, ...rest) => inner.send(queue, records.slice(1), ...rest) }),
  early: changeRecords((record) => ({ ...record, delay: undefined })),
  'two holders': (inner) => ({
    claim: (queue, request, signal) => inner.claim(queue, { ...request, lease: 100 }, signal),
  }),
  'out of order': changeRecords((record) => ({ ...record, group: undefined })),
  'unexplained duplicate': (inner) => ({
    async send(queue, records, ...rest) {
      await inner.send(queue, records.slice(0, 1), newToken());
      return inner.send(queue, records, ...rest);
    },
  }),
};

export default function open(url: string) {
  const [address, breakage] = url.split('#');
  return wrapAdapter(redis(address), BREAKAGES[breakage]);
}
