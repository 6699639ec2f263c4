// `npm run bench`. docs/performance.md has the method.
import { availableParallelism, cpus } from 'node:os';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { SlipwayError } from '../schemas/failure.js';
import { change } from './cases/change.js';
import { cold, coldFleet } from './cases/cold.js';
import { ha, upgrade } from './cases/five-hosts.js';
import { fleet } from './cases/fleet.js';
import { noop } from './cases/noop.js';
import { singleProof, upgradeProof } from './cases/proof.js';
import { render } from './cases/render.js';
import { single } from './cases/single.js';
import { startup } from './cases/startup.js';
import { thousand } from './cases/thousand.js';
import type { Result } from './measure.js';

/** In the order in which they run: `ha` can use what `upgrade` has measured. */
const CASES = {
  startup,
  single,
  upgrade,
  ha,
  'single-proof': singleProof,
  'upgrade-proof': upgradeProof,
  change,
  cold,
  'cold-fleet': coldFleet,
  noop,
  render,
  fleet,
  thousand,
};

function count(text: string): number {
  if (/^[1-9]\d?$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number from 1 to 99.');
}

function describe(name: string, { target, medians, profiles, cpuSeconds, ratio, met, figures = {} }: Result): string {
  return [
    `${name}: ${met ? 'met' : 'NOT met'} (${target})`,
    ...Object.entries(medians).map(
      ([side, seconds]) => `  ${side}: ${seconds} s; processor seconds: ${JSON.stringify(cpuSeconds[side])}`,
    ),
    ...Object.entries(profiles).map(([side, steps]) => `  ${side}, by step: ${JSON.stringify(steps)}`),
    ...(ratio === undefined ? [] : [`  ratio: ${ratio}`]),
    ...Object.entries(figures).map(([figure, value]) => `  ${figure}: ${JSON.stringify(value)}`),
  ].join('\n');
}

const program = new Command('npm run bench --')
  .description('Measures Slipway beside its peers. All but startup, render and thousand need the lab, and so root.')
  .addArgument(new Argument('[case...]', 'the cases to run (default: all)').choices(Object.keys(CASES)))
  .option('--rounds <count>', 'how many samples of each side', count, 5)
  .option('--json', 'print one line of JSON for each case')
  .parse();
const { rounds, json } = program.opts<{ rounds: number; json?: boolean }>();
const machine = `${availableParallelism()} cores, ${cpus()[0]?.model}`;

try {
  for (const [name, measure] of Object.entries(CASES)) {
    if (program.args.length > 0 && !program.args.includes(name)) continue;
    console.error(`Measuring ${name}`);
    const result = await measure(rounds);
    console.log(json ? JSON.stringify({ case: name, machine, ...result }) : describe(name, result));
  }
} catch (error) {
  console.error(error instanceof SlipwayError ? error.message : error);
  process.exitCode = 1;
}
