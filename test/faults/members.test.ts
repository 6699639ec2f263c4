// A third host joins and leaves, as a worker node and then as a control plane.
import type { Change } from '../support/faults-course.js';
import { Courses } from '../support/faults-courses.js';
import { anotherFor, FAILING, KILLED, shuffled, STOPS } from '../support/faults-draw.js';
import type { Role, Site } from '../support/faults-site.js';

const courses = new Courses('faults-members', 'extra');

function withExtra({ cluster }: Site, role?: Role) {
  return { hosts: cluster.hosts({ cp1: {}, w1: {}, ...(role && { extra: { role } }) }) };
}

const adding =
  (role: Role) =>
  async (site: Site): Promise<Change> => {
    await site.reach(withExtra(site));
    return {
      command: ['apply'],
      edit: withExtra(site, role),
      ...(role === 'control-plane' && { hasCommitPoints: true }),
    };
  };

const removing =
  (role: Role) =>
  async (site: Site): Promise<Change> => {
    // A host's role cannot change in one run.
    const hosts = site.cluster.spec.hosts as { name: string; role: Role }[];
    if (hosts.some((host) => host.name === 'extra' && host.role !== role)) await site.reach(withExtra(site));
    await site.reach(withExtra(site, role));
    return { command: ['apply'], edit: withExtra(site), unfinished: 'removal', hasCommitPoints: true };
  };

const PREPARING = [
  'runtime@extra',
  'upload@extra binaries@extra',
  'certificates@extra',
  'files@extra',
  'network@extra network@w1',
];
const STARTING = ['kubelet@extra', 'kube-proxy@extra proof record-end@cp1'];
const LEAVING = ['clean@extra', 'delete-node'];

courses.define(
  'adding a worker node',
  [{ steps: [...PREPARING, 'nodes', 'api-proxy@extra', ...STARTING], faults: [...STOPS, KILLED] }],
  adding('worker'),
);

courses.define(
  'removing a worker node',
  [{ steps: ['drain-extra', 'commit-point@cp1', ...LEAVING], faults: [...STOPS, KILLED] }],
  removing('worker'),
);

courses.define(
  'adding a control plane',
  [
    // The learner comes into being after the rollback has begun.
    { steps: ['etcd-add'], faults: ['cancel'] },
    {
      steps: [
        PREPARING.join(' '),
        ...['etcd-add', 'etcd@extra', 'etcd-promote commit-point@cp1', 'control-plane@extra'],
        ...['nodes api-proxy@w1', ...STARTING],
      ],
      faults: ['terminate', FAILING, KILLED, anotherFor('addition')],
    },
  ],
  adding('control-plane'),
);

courses.define(
  'taking back the removal of a control plane',
  [{ steps: ['commit-point@cp1', 'etcd-remove', ...LEAVING], faults: shuffled(STOPS, 'retreat').slice(0, 1) }],
  async (site) => ({ ...(await removing('control-plane')(site)), retreats: true }),
);

courses.define(
  'removing a control plane',
  [
    {
      steps: ['drain-extra', 'commit-point@cp1', 'etcd-remove', ...LEAVING],
      faults: [...STOPS, KILLED, anotherFor('removal')],
    },
  ],
  removing('control-plane'),
);
