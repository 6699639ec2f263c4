// That an API server takes a write, reads its Secrets, and lets the cluster's own components in.
import { PROOF_NAMESPACE, proofName, proofPod } from '../../render/proof.js';
import { isControlPlane } from '../../render/view.js';
import type { Target } from '../../schemas/protocol/scope.js';
import { get, isSuccess, METADATA, post, type Request, type Response } from '../kube/api.js';
import { collectionOf, isStalled, refusalOf, type ProofObjects } from './objects.js';
import { orSilence, type Ailment, type Doubt, type Trial } from './trial.js';

interface Test {
  subject: string;
  request: Request;
  judge: (response: Response) => Ailment | undefined;
}

const mustSucceed =
  (what: string): Test['judge'] =>
  (response) =>
    isSuccess(response) ? undefined : refusalOf(what, response);

/** A component that is locked out looks well for a minute more, so the server is asked what it would say to each. */
function accessTests(node: string): Test[] {
  const lease = { group: 'coordination.k8s.io', resource: 'leases', verb: 'update' };
  const needs: [who: string, user: string, groups: string[], resourceAttributes: object][] = [
    ['kubelets', `system:node:${node}`, ['system:nodes'], { ...lease, namespace: 'kube-node-lease', name: node }],
    ['kube-proxy', 'system:kube-proxy', [], { resource: 'services', verb: 'watch' }],
    ...['kube-controller-manager', 'kube-scheduler'].map((name): (typeof needs)[number] => {
      return [name, `system:${name}`, [], { ...lease, namespace: 'kube-system', name }];
    }),
  ];
  return needs.map(([who, user, groups, resourceAttributes]) => ({
    subject: who,
    request: post('/apis/authorization.k8s.io/v1/subjectaccessreviews', {
      spec: { user, groups: [...groups, 'system:authenticated'], resourceAttributes },
    }),
    judge: (response) => {
      if (!isSuccess(response)) return refusalOf('its API server reviews no access', response);
      const { status } = response.body as { status: { allowed: boolean } };
      return status.allowed ? undefined : { message: `its API server locks ${who} out`, nature: 'refusal' };
    },
  }));
}

/** A webhook may leave kube-system alone, and stop every other pod. What a policy says of this pod is its own affair. */
function admissionTest({ batch, image }: ProofObjects, node: string): Test {
  const pod = proofPod({ ...batch, owner: undefined }, image, node, []);
  const metadata = { name: proofName(batch), namespace: 'default' };
  return {
    subject: 'admission',
    request: post(`${collectionOf('Pod', 'default')}?dryRun=All`, { ...pod, metadata }),
    judge: (response) => (response.status < 500 ? undefined : refusalOf('its API server admits no pod', response)),
  };
}

/** Pods hold tokens from every server, so this one must take another's. */
async function tokenTests(objects: ProofObjects, issuer: Target): Promise<Test[]> {
  const path = `/api/v1/namespaces/${PROOF_NAMESPACE}/serviceaccounts/default/token`;
  const [issued] = await objects.send([post(path, { spec: { expirationSeconds: 600 } })], issuer).catch(() => []);
  const { token } = (issued?.body as { status?: { token?: string } } | undefined)?.status ?? {};
  if (!token) return [];
  const judge: Test['judge'] = ({ body }) =>
    (body as { status?: { authenticated?: boolean } }).status?.authenticated
      ? undefined
      : { message: `its API server refuses the service account tokens of ${issuer.name}`, nature: 'refusal' };
  return [
    { subject: 'tokens', request: post('/apis/authentication.k8s.io/v1/tokenreviews', { spec: { token } }), judge },
  ];
}

async function lookAt(trial: Trial, objects: ProofObjects, server: Target): Promise<Doubt[]> {
  const { moment } = trial.request;
  const owner = objects.writingOwner();
  const issuer = trial.scope.controlPlanes.find(
    ({ name, hostKey }) => hostKey && name !== server.name && !trial.isExcused({ part: 'api', host: name }),
  );
  const [[written], ofTokens] = await Promise.all([
    objects.send([moment === 'glance' ? { ...owner, path: `${owner.path}&dryRun=All` } : owner], server),
    issuer && trial.wants('api') && moment !== 'glance' && moment !== 'drained' ? tokenTests(objects, issuer) : [],
  ]);
  if (moment !== 'glance') objects.ownedBy(written);
  const about = { part: 'api', host: server.name } as const;
  const ofWrite = mustSucceed('its API server takes no write')(written as Response);
  // Each further request would wait as long for etcd, while the operator waits to mend it.
  if (ofWrite && isStalled(written as Response)) return [{ ...about, ...ofWrite }];

  const tests: Test[] = [
    {
      subject: 'secrets',
      request: get('/api/v1/secrets?limit=50', METADATA),
      judge: mustSucceed('its API server cannot read the Secrets'),
    },
    ...accessTests(server.name),
    admissionTest(objects, server.name),
    ...ofTokens,
  ];
  const responses = await objects.send(
    tests.map(({ request }) => request),
    server,
  );
  const ailments = tests.map(({ subject, judge }, index) => [subject, judge(responses[index] as Response)] as const);
  return [['write', ofWrite] as const, ...ailments].flatMap(([subject, ailment]) =>
    ailment ? [{ ...about, subject, ...ailment }] : [],
  );
}

/** Proves the servers of the hosts, or with none among them any one. It then points `objects` at one that works. */
export async function proveServers(trial: Trial, objects: ProofObjects): Promise<void> {
  const own = trial.request.hosts.filter(isControlPlane);
  const others = trial.scope.controlPlanes.filter(({ name }) => !own.some((host) => host.name === name));
  const isExcused = ({ name }: Target): boolean => trial.isExcused({ part: 'api', host: name, subject: 'write' });
  const look = (server: Target): Promise<Doubt[]> =>
    orSilence({ part: 'api', host: server.name }, lookAt(trial, objects, server));
  const works = (doubts: Doubt[], { name }: Target): boolean =>
    !doubts.some(({ host, subject = 'write' }) => host === name && subject === 'write');

  await trial.settle(async () => {
    const doubts = (await Promise.all(own.map(look))).flat();
    objects.server = own.find((server) => works(doubts, server));
    const spares: Doubt[] = [];
    for (const server of others.toSorted((a, b) => +isExcused(a) - +isExcused(b))) {
      if (objects.server) break;
      const found = await look(server);
      if (works(found, server)) objects.server = server;
      spares.splice(0, Infinity, ...found);
    }
    return own.length > 0 ? doubts : spares;
  });
}
