import { checkHistory, describeViolations, groupBy } from '../conformance/src/faults/checker.ts';
import type { Fault } from '../conformance/src/faults/history.ts';
import { Rig } from '../conformance/src/faults/rig.ts';
import { type StormOptions, storm } from '../conformance/src/faults/storm.ts';
import { BACKENDS, type Backend } from '../test/backends.ts';

const number = (count: number) => count.toLocaleString('en-US');
const nameOf = ({ kind, target }: Pick<Fault, 'kind' | 'target'>) => `${kind} (${target.replace(/ \d+$/, '')})`;
const tally = (names: readonly string[]) =>
  [...groupBy(names.toSorted(), (name) => name)].map(([name, all]) => `${number(all.length)} ${name}`).join(', ');

/** Runs one storm on a private server, prints what it showed, and says whether the laws held. */
export async function runStorm(backend: Backend, options: StormOptions & { lease: number; verbose: boolean }) {
  const subject = await BACKENDS[backend]();
  const rig = new Rig(subject, options.lease);
  const start = performance.now();
  const seconds = () => ((performance.now() - start) / 1000).toFixed(1);
  const onFault: StormOptions['onFault'] = ({ kind, target }, sent) => {
    if (options.verbose) console.log(`${backend} ${seconds()} s, ${number(sent)} sent: ${kind} (${target})`);
  };
  try {
    await storm(rig, { ...options, onFault });
    const history = await rig.history();
    const { violations, duplicates } = checkHistory(history, rig.guarantees);
    const count = (kind: string) => violations.filter((violation) => violation.kind === kind).length;
    const injected = history.faults.filter(({ kind }) => kind !== 'starved');
    const lines = [
      `${subject.name}, seed ${options.seed}, ${seconds()} s: ${violations.length === 0 ? 'passed' : 'FAILED'}`,
      `  sends: ${tally(history.sends.map(({ fate }) => fate))}; ${number(history.runs.length)} runs`,
      `  ${injected.length} faults: ${tally(injected.map(nameOf))}`,
      `  ${count('lost')} lost, ${history.left} stranded, ${count('wrongly dead')} wrongly dead, ${count('unexplained duplicate')} duplicates unexplained`,
      `  ${number(duplicates.length)} duplicates tied to a fault: ${tally(duplicates.map(({ fault }) => nameOf(fault)))}`,
    ];
    if (violations.length > 0) {
      const origin = history.sends[0]?.calledAt ?? 0;
      const span = ({ from, to }: Fault) => `${Math.round(from - origin)} to ${Math.round(to - origin)}`;
      const timeline = history.faults.toSorted((a, b) => a.from - b.from);
      lines.push(
        describeViolations(violations),
        ...timeline.map((fault) => `  ${span(fault)}: ${fault.kind} (${fault.target})`),
      );
    }
    console.log(lines.join('\n'));
    return violations.length === 0;
  } catch (error) {
    console.log(`${subject.name}, seed ${options.seed}, ${seconds()} s: FAILED`, error);
    return false;
  } finally {
    await rig.end();
    await subject.store.stop();
  }
}
