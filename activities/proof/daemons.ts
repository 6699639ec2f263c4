// That each daemon which a host should run is running, and answers its health check.
import pLimit from 'p-limit';
import { DAEMONS } from '../../render/binaries.js';
import type { Context } from '../context.js';
import { observe, type Question } from '../host/observe.js';
import type { Remote } from '../ssh/index.js';
import { orSilence, type Doubt, type Trial } from './trial.js';

export async function unhealthyDaemons(context: Context, remote: Remote): Promise<string[]> {
  const questions = DAEMONS.map((name): Question => `unit\t${name}`);
  const seen = await observe(context, remote, questions, 'glance');
  const isStopped = (name: string): boolean => seen.inventory.services.includes(name) && !seen.unit(name).active;
  return DAEMONS.filter((name) => isStopped(name) || !seen.healthy(name));
}

export async function proveDaemons(trial: Trial): Promise<void> {
  const { context, scope, request } = trial;
  let due = request.hosts;
  const lookAt = async (host: (typeof due)[number]): Promise<Doubt[]> => {
    const names = await unhealthyDaemons(context, await context.tools.connect(scope.settings, host));
    return names.map((subject) => {
      return { part: 'daemons', host: host.name, subject, nature: 'amiss', message: `${subject} is not healthy` };
    });
  };
  await trial.settle(async () => {
    const found = await pLimit(scope.settings.run.concurrency).map(due, (host) =>
      orSilence({ part: 'daemons', host: host.name }, lookAt(host)),
    );
    due = due.filter((_, index) => found[index]?.length);
    return found.flat();
  });
}
