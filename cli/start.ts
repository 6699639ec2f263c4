import { createInterface } from 'node:readline/promises';
import { startRun } from '../client/start.js';
import { InputError } from '../schemas/failure.js';
import type { RunName } from '../schemas/protocol/inputs.js';
import type { Action } from './command.js';
import { follow, howToReturn } from './follow.js';
import { isAttended } from './output.js';
import { printPlan } from './print-plan.js';

async function confirm(): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question('Go ahead? [y/N] ').catch(() => '');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

export function starter(workflow: RunName): Action {
  return async (file, flags, out) => {
    if (flags.plan) return (await (await import('./plan.js')).planner(workflow)(file, flags, out)) ?? 0;
    if (flags.format ?? flags.summary) throw new InputError('--format and --summary go with --plan.');
    return startRun(workflow, file, flags, {
      show(plan) {
        if (plan.changes.length > 0) printPlan(out, plan, false);
        out.say(`Plan digest: ${plan.digest}`);
      },
      confirm: isAttended(process.stdin) ? confirm : undefined,
      async started(connection, runId, wasOpen) {
        if (wasOpen) out.say('This run is already open. Attaching to it.');
        const outputs =
          flags.command && flags.output
            ? new (await import('./command-output.js')).CommandOutputs(file, out, !!flags.json)
            : undefined;
        if (!flags.detach) return (await follow(connection, file, out, runId, flags.exitCode, outputs)).code;
        out.say(howToReturn(file));
        out.result({ cluster: file.spec.name, runId, state: 'running' });
        return 0;
      },
    });
  };
}
