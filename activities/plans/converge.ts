import pLimit from 'p-limit';
import { judgeRemoval } from '../../policy/removals.js';
import { assignMembers } from '../../render/addresses.js';
import { isControlPlane } from '../../render/view.js';
import { describeRejoin, describeRestore } from '../../policy/wording.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { triage } from '../../policy/outcome.js';
import { reachOf, upstreamsOf, type Problem, type Scope } from '../../schemas/protocol/scope.js';
import { openCluster, type Intent, type Opening, type OpenRequest } from '../cluster/open.js';
import { remembered } from '../store/state.js';
import type { Context } from '../context.js';
import { surveyInFull } from '../host/survey.js';
import { surveyObjectsInFull } from '../objects/converge.js';
import { deed, planned, unlessDown, UNSEEN, type Plan, type PlannedChange } from './planned.js';

export function overwriting(lines: string[] = []): PlannedChange[] {
  return lines.map((line) => ({ ...deed('overwrite', line), why: 'needs approval', needsApproval: true }));
}

function memberChanges(spec: ClusterSpec, opening: Opening, leftOut: Problem[]): PlannedChange[] {
  const { leaving, staying, etcdJoiners, newcomers, founded, origin } = opening;
  if (origin) {
    const lines = describeRestore(
      origin,
      leaving.map(({ name }) => name),
    );
    return lines.map((line) => deed('restore', line, { loss: true }));
  }
  const givenUp = new Set(leftOut.map(({ host }) => host)).size;
  const removals = [leaving.filter(isControlPlane), leaving.filter((host) => !isControlPlane(host))].flatMap(
    (hosts) => {
      const { losses, outlook } = judgeRemoval(hosts, staying, givenUp, spec.controlPlane);
      return [
        ...losses.map((line) => deed('remove', line, { loss: true })),
        ...outlook.map((line) => deed('remove', line)),
      ];
    },
  );
  return [
    ...removals,
    ...etcdJoiners
      .slice(founded ? 0 : 1)
      .flatMap((host) => [
        ...(founded && !newcomers.includes(host)
          ? [deed('etcd-members', describeRejoin(host), { host, loss: true })]
          : []),
        deed('etcd-members', 'join etcd as a learner, then promote it', { host, irreversible: founded }),
      ]),
  ];
}

/** What a run that converges would do, in full. `overrides` is what such a run would put in its scope. */
export async function planConvergence(
  context: Context,
  spec: ClusterSpec,
  intent: Intent & Pick<OpenRequest, 'by'>,
  overrides: Partial<Scope> = {},
): Promise<Plan> {
  const opening = await openCluster(context, { ...intent, spec, takeOver: false });
  const unreachable = opening.problems.filter(({ check }) => check === 'ssh' || check === 'sudo');
  const answers = ({ name }: { name: string }): boolean => !unreachable.some(({ host }) => host === name);
  const { targets, controlPlanes } = reachOf(spec, opening, intent.limit);
  const hosts = targets.filter(answers);
  const scope: Scope = { settings: spec, controlPlanes: controlPlanes.filter(answers), ...overrides };
  const checksOnly =
    triage(
      spec,
      opening.problems.filter((each) => !unreachable.includes(each)),
    ).problems.length > 0 || scope.controlPlanes.length === 0;
  const known = opening.founded && !checksOnly ? (await remembered(context, scope)).record?.members : undefined;
  const members = assignMembers(spec.network.podCidr, targets, known ?? []).filter(
    ({ name }) => !opening.leaving.some((host) => host.name === name),
  );
  const surveys = await pLimit(spec.run.concurrency).map(hosts, (host) =>
    surveyInFull(context, { scope, host, members, uid: opening.uid, checksOnly }),
  );

  // With a majority left, the plan is how the operator sees what to do about a control-plane host that is gone.
  const isSpared = ({ host }: Problem): boolean =>
    opening.founded && !checksOnly && spec.hosts.some((each) => each.name === host && isControlPlane(each));
  const { problems, waived, leftOut } = triage(spec, [
    ...opening.problems.filter((each) => !(unreachable.includes(each) && isSpared(each))),
    ...surveys.flatMap((survey) => survey.problems),
  ]);
  const warnings = [
    ...waived,
    ...unreachable
      .filter(isSpared)
      .map(({ message }) => `${message} A run needs it back, out of the file, or outside --limit.`),
    ...leftOut.map(({ host, message }) => `${host} would be left out: ${message}`),
    ...(opening.holder ? [`The cluster is held by ${opening.holder}.`] : []),
  ];
  const upstreams = upstreamsOf(surveys.flatMap(({ resolvers }) => (resolvers ? [resolvers] : [])));
  const objects =
    checksOnly || scope.noServices || intent.from
      ? undefined
      : await unlessDown(
          warnings,
          "the cluster's objects",
          surveyObjectsInFull(context, { scope, hosts, upstreams }, !opening.founded),
        );
  const changes = [
    ...overwriting(opening.overwrites),
    ...surveys.flatMap((survey, index) =>
      survey.changes.flatMap(([step, each]) => planned(context, hosts[index]?.name, step, each)),
    ),
    ...(objects?.changes ?? [])
      .filter(([step]) => !intent.limit || !opening.founded || step === 'nodes')
      .flatMap(([step, each]) => planned(context, undefined, step, each)),
    ...(checksOnly || scope.noServices ? [] : memberChanges(spec, opening, leftOut)),
  ];
  const isWhole = hosts.length === targets.length && (objects !== undefined || !!scope.noServices);
  const isNew = !opening.founded && !scope.noServices;
  const caveat = isNew
    ? 'Once its control plane is healthy, only a reset removes a new cluster.'
    : isWhole
      ? undefined
      : UNSEEN;
  return { changes, caveat, ...context.tools.redactor.value({ problems, warnings }) };
}
