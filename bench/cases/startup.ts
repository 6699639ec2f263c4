import { run } from '../../lab/run.js';
import { built } from '../../workers/paths.js';
import { alternate, rounded, Samples, type Result } from '../measure.js';
import { MAIN } from '../slipway.js';

const EXAMPLE = built('../examples/cluster.yaml');
const COMMANDS = { node: ['-e', '0'], '--help': [MAIN, '--help'], validate: [MAIN, 'validate', EXAMPLE] };

/** The commands that should feel instant. They are cheap, so they get three times the rounds. */
export async function startup(rounds: number): Promise<Result> {
  const samples = new Samples();
  const side = (name: string, args: string[]) => () => samples.time(name, () => run(process.execPath, args));
  const sides = Object.entries(COMMANDS).map(([name, args]) => side(name, args));
  await alternate(rounds * 3, sides);
  const extraSeconds = rounded(Math.max(samples.median('--help'), samples.median('validate')) - samples.median('node'));
  return { target: 'at most 0.3 s more', ...samples.table, met: extraSeconds <= 0.3, figures: { extraSeconds } };
}
