// The phases after which an adopted cluster is like any other, and can no longer be given back.
import type { AdoptionMove } from '../../schemas/protocol/adoption.js';
import {
  attempt,
  call,
  namesOfHosts,
  proposing,
  runStep,
  runStepOnHosts,
  type Actions,
  type Statement,
} from '../actions.js';
import { hasOwnEncryption } from '../rotation.js';
import type { Run } from '../run.js';
import { turnsWithScouts } from '../turns.js';
import { findAdoption } from './adopt.js';
import { applyAddons, cleanUp, prepareHosts, startControlPlane, startNodes } from './build.js';
import { convergeHosts, surveyAgain } from './converge.js';
import { requireApproval } from './gates.js';
import { preflight } from './preflight.js';
import { PODS, proveAll, proveTurn } from './proof.js';
import { commitPoint } from './record.js';
import { requireEveryHost } from './rotation.js';
import { defragmentMembers } from './service.js';

const STEP = 'adoption';

const FINAL = [
  'end the way back to kubeadm, and with it kubeadm join and bootstrap tokens',
  "remove kubeadm's keys, kubeconfigs and settings from every host, and its objects from the cluster",
];

const SHOWN: Record<AdoptionMove, Statement[]> = {
  readable: [
    { sentence: 'have the API servers verify the kubelets' },
    { sentence: 'restart the control planes and the kubelets in turns' },
  ],
  first: [
    { sentence: "encrypt Secrets with Slipway's key", irreversible: true },
    { sentence: 'restart the API servers in turns' },
  ],
  end: [{ sentence: 'drop any other encryption key', irreversible: true }],
};

const stageOf = ({ known }: Run): string | undefined => known.adoption?.stage;

/** `--yes` answers only while nothing is known to use kubeadm's files. */
export function* approveFinish(run: Run): Actions {
  const { dependents = [] } = yield* findAdoption(run);
  yield* preflight(run);
  requireEveryHost(run);
  if (stageOf(run) !== 'held') return;
  const kind = dependents.length > 0 ? 'grave' : 'deletion';
  const { kubeProxy, addons } = run.spec;
  const restarts = [
    `the control planes${kubeProxy.enabled ? ', the kubelets and kube-proxy' : ' and the kubelets'} in turns`,
    ...(addons.coredns.enabled ? ["CoreDNS's pods"] : []),
  ];
  yield* requireApproval({ step: STEP, kind, propose: proposing([...FINAL, ...dependents], undefined, { restarts }) });
}

/** Hosts may be in any mix of one stage and the next, so a rollback of their files leaves the move standing. */
function* move(run: Run, to: AdoptionMove): Actions {
  requireEveryHost(run);
  yield* runStep(STEP, 'moveAdoption', { move: to }, { shows: SHOWN[to] });
  run.amended(false);
  const { adoption, binding } = run.known;
  if (adoption) run.learn({ adoption: { ...adoption, stage: to === 'end' ? undefined : to } });
  // A plan says what each stage does. It has seen the hosts only as they are before the first.
  if (binding) run.learn({ binding: { ...binding, hosts: {}, objects: undefined } });
  yield* commitPoint(run);
  yield* surveyAgain(run);
}

/** Both want the same ports. The kernel keeps a node's rules while it has neither. */
function* replaceProxyPods(run: Run): Actions {
  if (!run.known.adoption?.stage || !run.spec.kubeProxy.enabled) return;
  const sentence = "replace kube-proxy's pods with services, in turns";
  yield { type: 'announce', step: 'kube-proxy', sentence };
  const due = run.hosts.filter((host) => run.pendingOn(host)['kube-proxy']);
  for (const turn of turnsWithScouts(run.spec, due, () => true)) {
    yield* commitPoint(run);
    run.learn({ turn: namesOfHosts(turn) });
    yield* runStep('kube-proxy', 'moveProxyPods', { names: namesOfHosts(turn), leave: true });
    yield* convergeHosts(run, 'kube-proxy', turn, { provesItself: true });
    yield* proveTurn(run, turn, PODS);
    run.learn({ turn: undefined });
  }
  yield* commitPoint(run);
}

/** For the nodes whose new kube-proxy a rollback is about to stop. */
export function* recallProxyPods(run: Run): Actions {
  const names = run.known.turn;
  if (names) yield* attempt(call('rollback', 'moveProxyPods', { names, leave: false }));
}

function* convergeStage(run: Run): Actions {
  yield* prepareHosts(run);
  yield* startControlPlane(run, []);
  yield* replaceProxyPods(run);
  yield* startNodes(run);
}

export function* closeWayBack(run: Run): Actions {
  if (stageOf(run) === 'held') yield* move(run, 'readable');
  yield* convergeStage(run);
}

export function* encryptSecrets(run: Run): Actions {
  if (stageOf(run) === 'readable') {
    yield* move(run, 'first');
    yield* prepareHosts(run);
    yield* startControlPlane(run, []);
  }
  yield* commitPoint(run);
  if (hasOwnEncryption(run.spec)) return;
  const shows = [{ sentence: 'rewrite every Secret, and check it in etcd' }];
  run.tell({ results: [yield* runStep('secrets', 'rewriteSecrets', {}, { shows })].filter(Boolean) });
}

export function* takeOverAddons(run: Run): Actions {
  const shows = [{ sentence: "take over CoreDNS with the file's settings, which replaces its pods" }];
  if (run.spec.addons.coredns.enabled) yield* runStep('dns', 'inheritDns', {}, { shows });
  run.learn({ objects: null });
  yield* applyAddons(run);
  yield* proveAll(run);
  yield* commitPoint(run);
}

export function* forgetKubeadm(run: Run): Actions {
  const spared = yield* runStepOnHosts(STEP, 'forgetKubeadm', run.hosts, {});
  run.tell({ warnings: [...spared].flatMap(([host, lines = []]) => lines.map((line) => `${host}: ${line}`)) });
  yield* runStep(STEP, 'removeKubeadmObjects', {});
  yield* move(run, 'end');
  yield* convergeStage(run);
  yield* cleanUp(run);
  // etcd's history and its free pages have the Secrets as they were.
  if (!run.spec.etcd.external) {
    yield* runStepOnHosts('defragment', 'compactEtcd', run.controlPlanes.slice(0, 1), {});
    yield* defragmentMembers(run);
  }
  run.willChange();
  yield* proveAll(run);
  requireEveryHost(run);
  yield* commitPoint(run, { finished: true });
  const advice = "Copies of kubeadm's keys and of its admin.conf work until you run: slipway rotate FILE";
  run.tell({ results: [`${run.spec.name} is now like any cluster that Slipway has built.`, advice] });
}
