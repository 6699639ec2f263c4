import { setTimeout as sleep } from 'node:timers/promises';
import { SlipwayError } from '../../schemas/failure.js';
import type { Survey } from '../../schemas/protocol/findings.js';
import { settingsOf, type HostWork, type Problem } from '../../schemas/protocol/scope.js';
import { HOST_STEPS, type HostStep } from '../../schemas/steps.js';
import type { Context } from '../context.js';
import { asProblem } from '../problems.js';
import type { Change } from '../remote/change.js';
import { runOfToken } from '../remote/commit.js';
import { StuckLogin } from '../ssh/index.js';
import { checkNetwork, isRouted } from './check-network.js';
import { checkRuntime } from './check-runtime.js';
import { checkHost, portsOf } from './checks.js';
import { compareHost, type ComparedHost, type HostRequest } from './compare-host.js';
import { observe, type Observation, type Question } from './observe.js';

export interface SurveyRequest extends HostRequest {
  uid: string | undefined;
  /** The cluster cannot be rendered, and the run will fail. The checks still run, so that it says all that is wrong. */
  checksOnly: boolean;
  toVersion?: string | undefined;
}

export type StepChanges = [step: HostStep, changes: Change[]][];

/** The workflow needs to know only which steps have work, and of what kind. */
async function workOf(compared: ComparedHost): Promise<{ changes: StepChanges; pending: HostWork }> {
  const all = await Promise.all(
    HOST_STEPS.map(async (step): Promise<StepChanges[number]> => [step, await compared.changes(step)]),
  );
  const changes = all.filter(([, { length }]) => length > 0);
  const pending = changes.map(([step, each]) => {
    const restarts = each.flatMap(({ action, subject }) => (action === 'restart' || action === 'start' ? subject : []));
    const disruptive = each.some(({ disruptive }) => disruptive);
    const uploads = each.some(({ upload }) => upload);
    return [step, { disruptive, ...(step === 'control-plane' && { restarts }), ...(uploads && { uploads }) }];
  });
  return { changes, pending: Object.fromEntries(pending) as HostWork };
}

/** Preflight and plan for one host, from one look at it. The changes are too large for a history, and may be secret. */
export async function surveyInFull(
  context: Context,
  request: SurveyRequest,
): Promise<Survey & { changes: StepChanges }> {
  const { scope, host, uid } = request;
  const settings = settingsOf(scope, host);
  const problems: Problem[] = [];
  const before = Date.now();
  const check = (seen: Observation): number =>
    problems.push(
      ...checkHost({ settings, host, seen, uid, isKubeadms: !!scope.isKubeadms, between: [before, Date.now()] }),
    );
  try {
    if (request.checksOnly) {
      const units = portsOf(settings, host).map(([, owner]): Question => `unit\t${owner}`);
      check(await observe(context, await context.tools.connect(scope.settings, host), units, 'preflight'));
      return { problems, pending: {}, changes: [] };
    }
    const compared = await compareHost(context, request, 'preflight');
    const { remote, seen, view } = compared;
    check(seen);
    problems.push(...checkNetwork(view, seen), ...checkRuntime(view, seen, request.toVersion));
    const isNew = !scope.isKubeadms && !seen.inventory.services.includes('kubelet');
    return {
      problems,
      ...(await workOf(compared)),
      hostKey: remote.hostKey,
      isNew,
      ...(isRouted(view) && { isRouted: true }),
      resolvers: view.facts.resolvers.servers,
      lastRun: runOfToken(seen.output.text('fence') ?? ''),
    };
  } catch (error) {
    return { problems: [...problems, asProblem(context, host.name, error)], pending: {}, changes: [] };
  }
}

/** Preflight is quick to give up on a host that was never there. One that goes away is likely to be rebooting. */
export async function surveyHost(context: Context, request: SurveyRequest): Promise<Survey> {
  const { scope, host } = request;
  let patientUntil: number | undefined;
  for (;;) {
    try {
      await context.tools.connect(scope.settings, host);
      patientUntil ??= Date.now() + scope.settings.run.readyTimeoutSeconds * 1000;
      // As a first attempt, so that it throws what may pass.
      const { changes, ...survey } = await surveyInFull({ ...context, attempt: 1 }, request);
      return survey;
    } catch (error) {
      const isAway =
        error instanceof SlipwayError && error.transient && (error.check === 'ssh' || error.check === 'systemd');
      if (!isAway || error instanceof StuckLogin || Date.now() > (patientUntil ?? 0))
        return { problems: [asProblem(context, host.name, error)], pending: {} };
      context.note(error.message);
      await sleep(1000, undefined, { signal: context.signal });
    }
  }
}

export async function pendingOnHost(context: Context, request: HostRequest): Promise<HostWork> {
  return (await workOf(await compareHost(context, request, 'settled'))).pending;
}
