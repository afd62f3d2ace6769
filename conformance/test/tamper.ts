// Ways to make a sound adapter misbehave. Each gives a `change` for `wrapAdapter`.
import { randomUUID } from 'node:crypto';
import { override } from '../src/harness/wrap-adapter.ts';

export const changeRecords = (change) => (inner) => ({
  send: (queue, records, ...rest) => inner.send(queue, records.map(change), ...rest),
});
export const changeRequests = (change) => (inner) => ({
  claim: (queue, request, signal) => inner.claim(queue, { ...request, ...change(request) }, signal),
});
export const changeClaimed = (change) => (inner) => ({
  async claim(...args) {
    const claim = await inner.claim(...args);
    return { ...claim, records: change(claim.records) };
  },
});
export const changeOutcomes = (change) => (inner) => ({
  settle: (queue, outcomes, signal) => inner.settle(queue, outcomes.map(change), signal),
});
export const changePutBacks = (change) =>
  changeOutcomes((outcome) =>
    outcome.kind === 'putBack' ? { ...outcome, record: { ...outcome.record, ...change(outcome.record) } } : outcome,
  );
export const changeCapability = (name, change) => (inner) => {
  const real = inner.capabilities[name];
  return { capabilities: override(inner.capabilities, { [name]: override(real, change(real, inner)) }) };
};
export const newToken = () => ({ sender: randomUUID(), sequence: 1 });

/** Settles by message id, as a store without receipts would: whoever holds the message now is the one affected. */
export function ignoringFences() {
  const latest = new Map();
  return (inner, { namespace }) => ({
    async claim(...args) {
      const claim = await inner.claim(...args);
      for (const { id, receipt } of claim.records) latest.set(namespace + id, receipt);
      return { ...claim, records: claim.records.map((record) => ({ ...record, receipt: namespace + record.id })) };
    },
    settle: (queue, outcomes) =>
      inner.settle(
        queue,
        outcomes.map((outcome) => ({ ...outcome, receipt: latest.get(outcome.receipt) })),
      ),
    renew: (queue, receipts, lease) =>
      inner.renew(
        queue,
        receipts.map((key) => latest.get(key)),
        lease,
      ),
  });
}

/** Adds an `unclaim` that gives `undo` the receipts of that claim, and those of every claim. */
export function withUnclaim(undo) {
  const byNamespace = new Map();
  return (inner, { namespace }) => {
    if (!byNamespace.has(namespace)) byNamespace.set(namespace, new Map());
    const claims = byNamespace.get(namespace);
    return {
      async claim(queue, request, signal) {
        const claim = await inner.claim(queue, request, signal);
        claims.set(
          request.claimId,
          claim.records.map(({ receipt }) => receipt),
        );
        return claim;
      },
      async unclaim(queue, claimId) {
        await undo(inner, queue, claims.get(claimId) ?? [], [...claims.values()].flat());
      },
    };
  };
}
