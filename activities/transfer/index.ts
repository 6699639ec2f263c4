// Puts programs and images on the hosts' stages ahead of the steps that install them. It only saves time: whatever it
// fails at, such a step sends by itself, and with its own retries and messages.
import { stat } from 'node:fs/promises';
import pLimit from 'p-limit';
import { counted } from '../../policy/words.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Scope, Target } from '../../schemas/protocol/scope.js';
import { UPLOADING_STEPS, type HostStep } from '../../schemas/steps.js';
import type { Artifact } from '../artifacts/index.js';
import type { Context } from '../context.js';
import { compareHost } from '../host/compare-host.js';
import { applyHost } from '../host/converge.js';
import type { Change } from '../remote/change.js';
import { STATE } from '../remote/script.js';
import { Meter, upload } from '../remote/upload.js';
import type { Remote } from '../ssh/index.js';
import { tokenOf } from '../store/record.js';
import { pass } from './pass.js';
import { Swarm, type Peer } from './swarm.js';

type Upload = Change & { upload: Artifact };

interface Host extends Peer {
  connect(): Promise<Remote>;
  /** It is not to be sent anything, and may have the programs installed. */
  isBystander: boolean;
}

async function uploadsTo(
  context: Context,
  scope: Scope,
  host: Target,
  steps: readonly HostStep[] = UPLOADING_STEPS,
): Promise<{ due: Upload[]; staged: string[] }> {
  const { changes, seen } = await compareHost(context, { scope, host, steps: [...steps] }, 'settled');
  const all = (await Promise.all(steps.map((step) => changes(step)))).flat();
  return { due: all.filter((change): change is Upload => !!change.upload), staged: seen.output.lines('staged') };
}

export async function transferPrograms(context: Context, request: InputOf<'transferPrograms'>): Promise<void> {
  const { scope, hosts: targets, bystanders, steps } = request;
  const { concurrency } = scope.settings.run;
  const [token, meter, files] = [tokenOf(context, request), new Meter(), new Map<string, Upload>()];
  const hostOf = (target: Target, has: string[], needs: string[]): Host => ({
    name: target.name,
    address: target.nodeAddress,
    has: new Set(has),
    needs: new Set(needs),
    isBystander: bystanders.includes(target),
    connect: () => context.tools.connect(scope.settings, target),
  });
  const takers = await pLimit(concurrency).map(targets, async (target) => {
    const { due = [], staged = [] } = (await uploadsTo(context, scope, target, steps).catch(() => undefined)) ?? {};
    for (const each of due) files.set(each.upload.sha256, each);
    return hostOf(
      target,
      staged,
      due.map((each) => each.upload.sha256).filter((sha256) => !staged.includes(sha256)),
    );
  });
  const programs = [...files].flatMap(([sha256, { action }]) => (action === 'load' ? [] : sha256));
  const fileOf = (sha256: string): Upload => files.get(sha256) as Upload;

  const swarm = new Swarm([...takers, ...bystanders.map((target) => hostOf(target, programs, []))], {
    send: async (to, sha256) => upload(context, await to.connect(), token, fileOf(sha256).upload, meter),
    async pass(from, to, digests) {
      const passed = digests.map(async (sha256) => {
        const { upload: artifact, subject } = fileOf(sha256);
        const size = artifact.size ?? (await stat(await artifact.fetch())).size;
        return { sha256, size, path: from.isBystander ? subject : `${STATE}/stage/${sha256}` };
      });
      const giver = { remote: await from.connect(), address: from.address };
      return pass(context, token, giver, await to.connect(), await Promise.all(passed));
    },
  });
  const left = (): string[] => [`${counted(takers.filter(({ needs }) => needs.size > 0).length, 'host')} to go`];
  await meter.during(context, swarm.fill(concurrency), left);
}

/** The first host's programs cross the Temporal worker's link while all hosts install their packages. */
export async function applyHostAndSeed(context: Context, request: InputOf<'applyHost'>): Promise<string[]> {
  const { scope, host, seed } = request;
  if (host.name !== seed) return applyHost(context, request);
  const { due = [], staged = [] } = (await uploadsTo(context, scope, host).catch(() => undefined)) ?? {};
  const [remote, meter] = [await context.tools.connect(scope.settings, host), new Meter()];
  const applied = applyHost(context, request);
  // Two at a time, so that the step itself has a channel.
  const turn = pLimit(2);
  const sent = due.map(({ upload: artifact }) =>
    staged.includes(artifact.sha256)
      ? undefined
      : upload(context, remote, tokenOf(context, request), artifact, meter, turn).catch(() => undefined),
  );
  await meter.during(context, Promise.allSettled([applied, ...sent]));
  return applied;
}
