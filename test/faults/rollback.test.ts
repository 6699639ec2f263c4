// One cluster is built and changed, and its changes are undone, by their own runs and by `slipway rollback`.
import { Courses, resetting } from '../support/faults-courses.js';
import { anotherFor, FAILING, KILLED, shuffled } from '../support/faults-draw.js';
import { NO_ANSWER, type Site } from '../support/faults-site.js';

const courses = new Courses('faults-rollback');

/** A setting of the scheduler, one of each kubelet and an object, all of which say `n`. */
function settingsOf({ cluster }: Site, n: number) {
  const metadata = { name: 'own', namespace: 'default' };
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { n: `${n}` } };
  return {
    controlPlane: { scheduler: { extraArgs: { 'http2-max-streams-per-connection': n } } },
    kubelet: { config: { maxPods: n } },
    addons: { manifests: [{ name: 'own', source: cluster.write(`own-${n}.yaml`, JSON.stringify(object)) }] },
  };
}

const inEffect = (n: number) => ({ scheduler: `${n}`, kubelets: `${n} ${n}`, object: `${n}` });

async function settingsOn(site: Site) {
  const [scheduler, kubelets = NO_ANSWER, object = NO_ANSWER] = await Promise.all([
    site.cluster.sh('cp1', "pgrep -ax kube-scheduler | sed -n 's/.*streams-per-connection=\\([0-9]*\\).*/\\1/p'"),
    site.ask('get nodes -o jsonpath={..capacity.pods}'),
    site.ask('get configmap own -o jsonpath={.data.n}'),
  ]);
  return { scheduler, kubelets, object };
}

const changeTo = (site: Site, n: number) => ({
  edit: settingsOf(site, n),
  look: () => settingsOn(site),
  wanted: inEffect(n),
});

const applying = (n: number) => async (site: Site) => {
  await site.reach(settingsOf(site, n - 1));
  return { command: ['apply'], ...changeTo(site, n) };
};

// The other faults strike a first build and a reconfiguration at every step, in files of their own.
courses.define(
  'a first build',
  [
    {
      steps: [
        'runtime upload binaries certificates files network',
        'etcd control-plane',
        'nodes',
        'api-proxy kubelet kube-proxy ready',
        'dns',
        'addons',
      ],
      faults: ['cancel', 'terminate'],
    },
  ],
  async (site) => ({
    command: ['apply'],
    edit: settingsOf(site, 50),
    found: site.factsOfNothing(),
    hasCommitPoints: true,
  }),
);

courses.define(
  'a reconfiguration',
  [
    { steps: ['preflight claim', 'control-plane', 'kubelet@cp1', 'kubelet@w1', 'addons', 'proof'], faults: ['cancel'] },
    { steps: ['proof'], faults: ['terminate'] },
  ],
  applying(51),
);

courses.define(
  "a cancelled run's own rollback",
  [
    { steps: ['addons'], faults: ['cancel'] },
    { steps: ['rollback@cp1'], faults: [KILLED], isWayBack: true },
    { steps: ['rollback@w1', 'rollback-objects'], faults: [FAILING], isWayBack: true },
    { steps: ['kubelet@w1', 'addons'], faults: ['cancel'] },
    { steps: ['rollback@cp1', 'rollback@w1'], faults: ['terminate'], isWayBack: true },
  ],
  applying(52),
);

// A rollback that fails on one host goes on with the rest, so only that host is left for the next.
const failing = shuffled(['rollback@w1', 'rollback-objects'], 'rollback').slice(0, 1);
courses.define(
  'a rollback',
  [
    { steps: ['claim', 'rollback@cp1'], faults: ['terminate', KILLED] },
    { steps: failing, faults: [FAILING] },
    { steps: failing, faults: ['cancel'] },
    // The run before the one that it undoes could be undone too, and must not be.
    { steps: ['record-end'], faults: ['terminate'], isWayBack: true },
  ],
  async (site) => {
    await site.reach(settingsOf(site, 52));
    await site.reach(settingsOf(site, 53));
    return { command: ['rollback'], ...changeTo(site, 52) };
  },
);

courses.define('a reset', [{ steps: ['clean@w1', 'clean@cp1'], faults: [KILLED, anotherFor('reset')] }], resetting);
