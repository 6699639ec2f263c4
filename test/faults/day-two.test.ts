// One cluster is upgraded, renewed, saved, restored and destroyed.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readArchive } from '../../activities/store/archive.js';
import { Courses, resetting } from '../support/faults-courses.js';
import { anotherFor, FAILING, type Fault, KILLED, type Leg, shuffled, STOPS } from '../support/faults-draw.js';
import { NO_ANSWER, type Site } from '../support/faults-site.js';

const courses = new Courses('faults-day-two');

const nodeSteps = (host: string) => [
  `drain-${host}`,
  `kubelet@${host}`,
  `kube-proxy@${host} node-ready proof uncordon`,
];
courses.define(
  'an upgrade',
  [
    {
      steps: ['preflight claim', 'upload@cp1 upload@w1 binaries@cp1 binaries@w1', 'snapshot', 'control-plane'],
      faults: shuffled(STOPS, 'upgrade').slice(0, 1),
    },
    // The steps on its two sides have the same names, so it is always struck.
    { steps: ['commit-point'], faults: [anotherFor('upgrade')] },
    {
      steps: ['binaries@cp1', 'control-plane', ...nodeSteps('cp1'), ...nodeSteps('w1')],
      faults: [...STOPS, KILLED],
      pauses: true,
    },
  ],
  async (site) => {
    await site.reach();
    return {
      command: ['upgrade'],
      edit: { kubernetes: { version: '1.34.3' } },
      unfinished: 'upgrade',
      hasCommitPoints: true,
    };
  },
);

/** By host and port: etcd, the API server, the controller manager, the scheduler and the kubelets. */
const SERVERS = ['cp1 2379', 'cp1 6443', 'cp1 10257', 'cp1 10259', 'cp1 10250', 'w1 10250'];

function serialsServed({ cluster }: Site): Promise<string[]> {
  return Promise.all(
    SERVERS.map((server) => {
      const [host, port] = server.split(' ');
      const shown = (address: string) => `openssl s_client -connect ${address}:${port} </dev/null 2>/dev/null`;
      const either = `${shown('127.0.0.1')}; ${shown(cluster.lab.host(host!).address)}`;
      return cluster.sh(host!, `{ ${either}; } | openssl x509 -noout -serial 2>/dev/null || true`);
    }),
  );
}

courses.define(
  'a renewal of certificates',
  [
    {
      steps: [
        ...['certificates@cp1 certificates@w1', 'etcd', 'control-plane', 'kubelet@cp1', 'kubelet@w1'],
        ...['kube-proxy@cp1', 'kube-proxy@w1 record-end'],
      ],
      faults: [...STOPS, KILLED],
    },
  ],
  async (site) => {
    await site.reach();
    const old = await serialsServed(site);
    const ageOf = (serial: string) => (!serial ? NO_ANSWER : old.includes(serial) ? 'old' : 'new');
    return {
      command: ['certs', '--renew'],
      look: async () => ({ served: (await serialsServed(site)).map(ageOf).join() }),
      wanted: { served: SERVERS.map(() => 'new').join() },
    };
  },
);

// A backup starts again from its first step each time.
const SAVING = ['backup-take', 'backup-read', 'backup-note'];
courses.define(
  'a backup',
  [
    { steps: ['archive'], faults: [FAILING] },
    { steps: SAVING, faults: ['cancel'] },
    { steps: SAVING, faults: ['terminate'] },
    { steps: SAVING, faults: [KILLED, anotherFor('backup')] },
  ],
  async (site) => {
    await site.reach();
    const directory = join(site.cluster.directory, 'backups');
    mkdirSync(directory, { recursive: true });
    const isWhole = (name: string) =>
      readArchive(join(directory, name), async () => site.cluster.env.PASSPHRASE!).then(Boolean, () => false);
    const noted = () => site.cluster.sh('cp1', 'cat /var/lib/slipway/last-backup.json 2>/dev/null || true');
    const block = () => {
      rmSync(directory, { recursive: true });
      writeFileSync(directory, '');
      return () => (rmSync(directory), mkdirSync(directory));
    };
    return {
      command: ['backup'],
      obstacles: { archive: block },
      scratch: async () => [
        ...readdirSync(directory).filter((name) => name.startsWith('.')),
        ...((await site.cluster.sh('cp1', "find /var/lib/slipway -name 'backup.*'")).match(/.+/g) ?? []),
      ],
      look: async () => {
        const names = readdirSync(directory).filter((name) => !name.startsWith('.'));
        const [note, whole] = await Promise.all([noted(), Promise.all(names.map(isWhole))]);
        const isNoted = names.some((name) => note.includes(name));
        return { damaged: names.filter((_, index) => !whole[index]).join(), noted: `${isNoted}` };
      },
      wanted: { damaged: '', noted: 'true' },
    };
  },
);

courses.define(
  'a restore',
  [
    // The claim alone puts the saved record in place.
    { steps: ['claim'], faults: shuffled(['cancel', 'terminate'] as const, 'restore').slice(0, 1) },
    {
      steps: ['upload unpack', 'swap', 'etcd', 'control-plane', 'node-ready commit-point record-end'],
      faults: [...STOPS, KILLED, anotherFor('restore')],
    },
  ],
  async (site) => {
    const { cluster } = site;
    await site.reach();
    await cluster.kubectl('create secret generic word --from-literal is=saved');
    const { path } = (await cluster.json('backup')).archive!;
    await cluster.kubectl(`patch secret word --patch '{"stringData":{"is":"later"}}'`);
    return {
      command: ['restore', '--from', path],
      look: async () => ({ word: atob((await site.ask('get secret word -o jsonpath={.data.is}')) ?? '') }),
      wanted: { word: 'saved' },
      unfinished: 'restore',
    };
  },
);

// A host whose cleaning failed is cleaned again, so that step can take another fault.
const [first, last] = shuffled(['cancel', 'terminate'] as const, 'reset');
const [cleaned] = shuffled(['w1', 'cp1'], 'reset');
const cleaning = (host: string, fault: Fault): Leg[] => [
  ...(host === cleaned ? [{ steps: [`clean@${host}`], faults: [FAILING] as const }] : []),
  { steps: [`clean@${host}`], faults: [fault] },
];
courses.define(
  'a reset',
  [{ steps: ['claim'], faults: [KILLED] }, ...cleaning('w1', first!), ...cleaning('cp1', last!)],
  resetting,
);
