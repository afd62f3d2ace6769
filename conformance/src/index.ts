export { applies, type Case } from './case.ts';
export { cases } from './cases.ts';
export { describeAdapter } from './describe-adapter.ts';
export { wrapAdapter } from './harness/wrap-adapter.ts';
export { LAWS, type Law } from './laws.ts';
export { checkAgainstModel, type ModelOptions } from './model/index.ts';
export { ConformanceError, runCase } from './run-case.ts';
export type { AppConnection, Guarantees, Harness, Subject } from './subject.ts';
