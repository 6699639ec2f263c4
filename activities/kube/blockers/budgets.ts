// The disruption budgets that would hold a drain until it timed out.
import { listNames } from '../../../policy/outcome.js';
import { grouped } from '../fields.js';
import { selects } from './matching.js';
import type { Budget, Finding, Pod, Situation } from './model.js';
import type { Stage } from './stages.js';
import { describePods, unless } from './wording.js';

const OVERRIDE = 'or set run.drain.disableEviction.';

const idOf = ({ metadata }: Budget): string => `${metadata.namespace}/${metadata.name}`;

/** One with no selector covers nothing, and one with an empty selector its whole namespace. */
const covers = ({ metadata, spec }: Budget, { namespace, labels }: Pod): boolean =>
  metadata.namespace === namespace && !!spec.selector && selects(spec.selector, labels);

/** Those that the API server consults when the pod is evicted. */
export function budgetsOf({ budgets, options }: Situation, pod: Pod): Budget[] {
  if (options.disableEviction || pod.isPending || pod.isEnding) return [];
  return budgets.filter((budget) => covers(budget, pod));
}

function describeRefusal(budget: Budget, held: Pod[], unready: Pod[]): string {
  const { desiredHealthy, currentHealthy, expectedPods } = budget.status;
  const holds = `the disruption budget ${idOf(budget)} allows no eviction of ${describePods(held)}`;
  if (expectedPods === 0)
    return `${holds}: Kubernetes cannot count its pods. Give it a whole minAvailable, ${OVERRIDE}`;
  const counts = `it needs ${desiredHealthy} healthy and has ${currentHealthy}`;
  if (expectedPods <= desiredHealthy) {
    const remedy =
      budget.spec.maxUnavailable === undefined ? 'Add a replica, relax the budget' : 'Raise maxUnavailable';
    return `${holds}: ${counts}. ${remedy}, ${OVERRIDE}`;
  }
  const mend = unready.length > 0 ? `Mend ${listNames(unready.map(({ id }) => id))}` : 'See why pods are missing';
  const relax = held.some(({ health }) => health === 'ready')
    ? 'relax the budget'
    : 'give the budget unhealthyPodEvictionPolicy: AlwaysAllow';
  return `${holds}: ${counts} of ${expectedPods}. ${mend}, ${relax}, ${OVERRIDE}`;
}

/** Those of the moved pods whose replacements have no node to run on during this turn. */
function strandedIn(stage: Stage, moved: Pod[], others: Pod[]): Pod[] {
  const taken = new Set(others.filter(({ isEnding }) => !isEnding).map(({ owner, node }) => `${owner} ${node}`));
  return moved.filter((pod) => {
    const room = stage.roomFor(pod);
    const place = pod.keepsApart ? room.find((node) => !taken.has(`${pod.owner} ${node}`)) : room[0];
    taken.add(`${pod.owner} ${place}`);
    return place === undefined;
  });
}

function judgeBudget({ pods }: Situation, budget: Budget, evicted: Pod[], stages: Stage[]): string[] {
  const { disruptionsAllowed, desiredHealthy, expectedPods } = budget.status;
  const members = (pods.get(budget.metadata.namespace) ?? []).filter((pod) => covers(budget, pod));
  const moved: Pod[] = [];
  for (const stage of stages) {
    const own = evicted.filter(({ node }) => stage.names.includes(node));
    if (own.length === 0 && moved.length === 0) continue;
    const unready = members.filter((pod) => !stage.mayServe(pod));
    const spare = Math.min(members.length - unready.length, expectedPods) - desiredHealthy;
    const allowed = Math.max(spare, disruptionsAllowed);
    // A pod that is not ready may go without counting against its budget.
    const freesUnready = (desiredHealthy > 0 && spare >= 0) || budget.spec.unhealthyPodEvictionPolicy === 'AlwaysAllow';
    const counts = ({ health }: Pod): boolean => health === 'ready' || !freesUnready;
    if (allowed === 0 && own.some(counts)) return [describeRefusal(budget, evicted.filter(counts), unready)];

    // Those of earlier turns count too: by now they are on this turn's nodes, or nowhere.
    moved.push(...own.filter(({ health }) => health === 'ready' || health === 'passing'));
    const stranded = strandedIn(
      stage,
      moved,
      members.filter((pod) => !moved.includes(pod)),
    );
    if (stranded.length <= allowed) continue;
    return [
      `the disruption budget ${idOf(budget)} lets only ${allowed} of ${describePods(stranded)} go, and no other node ` +
        `can take their replacements during the drain of ${listNames(stage.names)}. ` +
        `Let them run on another node, relax the budget, ${OVERRIDE}`,
    ];
  }
  return [];
}

function findingsOf(situation: Situation, budget: Budget, pods: Pod[], stages: Stage[]): Finding[] {
  const { generation = 0, ownerReferences: [owner] = [] } = budget.metadata;
  if ((budget.status.observedGeneration ?? 0) < generation) {
    const message = `the disruption budget ${idOf(budget)} holds ${describePods(pods)} until kube-controller-manager has looked at it.`;
    return [{ message, isDoubtful: true }];
  }
  return judgeBudget(situation, budget, pods, stages).map((message) => {
    // Operators of databases and storage hold a pod this way until its node is cordoned, and then move it themselves.
    if (owner) return unless('its operator steps in', message);
    return pods.every(({ mayFinish }) => mayFinish) ? unless('the Job ends first', message) : { message };
  });
}

export function budgetBlockers(situation: Situation, stages: Stage[]): Finding[] {
  const covered = situation.evicted.map((pod) => ({ pod, budgets: budgetsOf(situation, pod) }));
  const groups = grouped(covered.map((each) => [each.budgets.map(idOf).join(' and '), each]));
  return [...groups].flatMap(([names, members]) => {
    const [budget, second] = members[0].budgets;
    const pods = members.map(({ pod }) => pod);
    if (!budget) return [];
    if (!second) return findingsOf(situation, budget, pods, stages);
    const message = `the disruption budgets ${names} cover ${describePods(pods)}, and Kubernetes evicts no pod that has more than one. Keep one of them, ${OVERRIDE}`;
    return [{ message }];
  });
}
