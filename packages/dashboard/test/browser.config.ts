// These tests have a command of their own, so that `npm test` needs no browser.
import base from '../../../vitest.config.ts';

export default { ...base, test: { ...base.test, include: ['packages/dashboard/test/*.browser.ts'] } };
