import { parseArgs } from 'node:util';

export const USAGE = `Usage: npm run bench -- [options]

  --suite NAME       main (the default), features, wide, scale, kestrel, load, or all
  --backend NAME     redis, postgres, memory, kestrel or kestrel-nosync
  --workload NAME    a row's name, such as "drain, 1 KiB"
  --contender NAME   ackord, or a peer
                     These four can be repeated, ignore case and punctuation, and take * as a wildcard.
  --runs N           fresh processes for each figure, which is their median
  --seconds N        how long a measured round should last
  --quick            one short run of each, at small sizes
  --set NAME=N       change a workload's parameter, such as concurrency=10, count=50000 or cycles=100
  --kestrel ADDRESS  host:port of another Kestrel server, for the kestrel and load suites
  --profile          write CPU profiles to bench/.cache/profiles, and print their costliest functions
  --write            put the results in docs/performance.md, its chart and bench/results.json`;

function positive(option, text) {
  if (text !== undefined && !(Number(text) > 0)) throw new Error(`--${option} takes a positive number, not "${text}".`);
  return text && Number(text);
}

function setting(text) {
  const [, name, value] = text.match(/^(\w+)=(\d+(?:\.\d+)?)$/) ?? [];
  if (!name) throw new Error(`--set takes NAME=NUMBER, not "${text}".`);
  return [name, Number(value)];
}

export function parseOptions(args) {
  const [list, text, flag] = [{ type: 'string', multiple: true }, { type: 'string' }, { type: 'boolean' }];
  const { values } = parseArgs({
    args,
    options: {
      suite: list,
      backend: list,
      workload: list,
      contender: list,
      set: list,
      runs: text,
      seconds: text,
      kestrel: text,
      quick: flag,
      profile: flag,
      write: flag,
      help: flag,
    },
  });
  const distorting = ['quick', 'set', 'contender', 'profile'].find((option) => values[option]);
  if (values.write && distorting)
    throw new Error(`--write records whole rows as they are defined, so not with --${distorting}.`);
  if (values.kestrel && !/^[^/\s]+:\d+$/.test(values.kestrel))
    throw new Error(`--kestrel takes host:port, not "${values.kestrel}".`);
  return {
    ...values,
    runs: positive('runs', values.runs),
    seconds: positive('seconds', values.seconds),
    set: Object.fromEntries((values.set ?? []).map(setting)),
  };
}
