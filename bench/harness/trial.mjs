// The fresh process in which one contender runs one workload once.
import { suites } from '../suites.mjs';
import { childInput, finish } from './child.mjs';
import { measure } from './measure.mjs';

const trial = childInput();
process.once('uncaughtException', (error) => {
  console.error(error.stack);
  finish({ failure: error.message.split('\n')[0] });
});
const { run } = suites[trial.suite].rows.find(({ name }) => name === trial.workload);
const profiler = trial.profile && (await import('./profiler.mjs')).createProfiler();
const result = await measure(run, trial, { profiler });
if (profiler) console.error(profiler.save(trial.profile).join('\n'));
finish(result);
