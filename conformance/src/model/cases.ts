import type { Case } from '../case.ts';
import { checkAgainstModel } from './index.ts';

export const modelCases: Case[] = [
  {
    law: 'model',
    title: 'random sequences of calls get the answers that a model of the contract allows',
    async run(t) {
      const { adapter } = await t.open();
      await checkAgainstModel(adapter, { guarantees: t.guarantees });
    },
  },
];
