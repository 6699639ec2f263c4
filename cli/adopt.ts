import { quote } from 'shell-quote';
import { InputError } from '../schemas/failure.js';
import type { Action } from './command.js';
import { counted } from '../policy/words.js';

const describe: Action = async (file, flags, out) => {
  if (!flags.out) throw new InputError('--describe needs --out, the cluster file to write.');
  const described = await (await import('../client/describe.js')).describeKubeadm(file, flags.out);
  const { secrets, notes } = described;
  out.say(
    `Wrote ${flags.out}${secrets.length > 0 ? `, and ${counted(secrets.length, 'file')} beside it that may hold secrets` : ''}.`,
    ...notes.map((note) => `- ${note}`),
    `Read it, then run: slipway adopt ${quote([flags.out])} --plan`,
  );
  out.result(described);
};

export const adopt: Action = async (file, flags, out) => {
  if (flags.out && !flags.describe) throw new InputError('--out goes with --describe.');
  const workflow = flags.finish ? 'finishAdoption' : flags.abort ? 'abortAdoption' : 'adopt';
  const action = flags.describe ? describe : (await import('./start.js')).starter(workflow);
  return (await action(file, flags, out)) ?? 0;
};
