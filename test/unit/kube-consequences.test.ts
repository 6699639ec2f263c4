import { expect, test } from '@jest/globals';
import { Census } from '../../activities/kube/census.js';
import { objectChange } from '../../activities/kube/change.js';
import { withConsequences } from '../../activities/kube/consequences.js';
import { idOf } from '../../activities/kube/objects.js';
import { sparingData } from '../../activities/kube/spare-data.js';
import type { KubeObject } from '../../render/object.js';

/** Its name is its UID too. */
function object(kind: string, name: string, owners: string[] = [], rest: object = {}, metadata = {}): KubeObject {
  const ownerReferences = owners.map((uid) => ({ uid, kind: 'Owner', controller: true }));
  const namespace = ['Namespace', 'PersistentVolume'].includes(kind) ? undefined : 'shop';
  const apiVersion = kind === 'StatefulSet' ? 'apps/v1' : kind === 'Job' ? 'batch/v1' : 'v1';
  return { apiVersion, kind, metadata: { name, namespace, uid: name, ownerReferences, ...metadata }, ...rest };
}
const claim = (name: string, owners: string[] = []) =>
  object('PersistentVolumeClaim', name, owners, { status: { phase: 'Bound' } });
const volume = (name: string, uid: string, persistentVolumeReclaimPolicy: string) =>
  object('PersistentVolume', name, [], { spec: { claimRef: { uid }, persistentVolumeReclaimPolicy } });
const removal = (live: KubeObject) => objectChange('remove', live, { live });
const told = (deleted: KubeObject[], others: KubeObject[], unlisted: string[] = []) =>
  withConsequences(deleted.map(removal), new Census([...deleted, ...others], unlisted));

const set = (replicas: number) =>
  object('StatefulSet', 'db', [], {
    spec: {
      replicas,
      volumeClaimTemplates: [{ metadata: { name: 'data' } }],
      persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' },
    },
  });

test('a deletion is followed through owners of any depth to the volumes, but for one that is retained', () => {
  const others = [
    object('StatefulSet', 'db', ['app']),
    object('Pod', 'db-0', ['db']),
    claim('a', ['db']),
    claim('b', ['db']),
    volume('disk-a', 'a', 'Delete'),
    volume('disk-b', 'b', 'Retain'),
  ];
  expect(told([object('Database', 'app')], others)).toMatchObject([
    {
      irreversible: true,
      details: [
        'lost with it: PersistentVolume disk-a with its data',
        'lost with it: PersistentVolumeClaim shop/a',
        'lost with it: PersistentVolumeClaim shop/b',
        'lost with it: StatefulSet shop/db',
        'with it: Pod shop/db-0',
      ],
    },
  ]);
});

test('an object with two owners goes only with both', () => {
  const [a, b, shared] = [object('ConfigMap', 'a'), object('ConfigMap', 'b'), object('Secret', 'shared', ['a', 'b'])];
  expect(told([a], [b, shared])).toMatchObject([{ irreversible: false, details: [] }]);
  expect(told([a, b], [shared]).flatMap(({ details }) => details)).toEqual(['lost with it: Secret shop/shared']);
});

test.each<[string, KubeObject, string[]]>([
  ["another controller's finalizer", object('Bucket', 'b', [], {}, { finalizers: ['example.com/empty'] }), []],
  ['a kind that cannot be listed', object('ConfigMap', 'a'), ['Widget']],
  ['an emptyDir', object('Pod', 'p', [], { spec: { volumes: [{ emptyDir: {} }] } }), []],
  ['a load balancer', object('Service', 's', [], { status: { loadBalancer: { ingress: [{}] } } }), []],
  ['a bound claim', claim('c'), []],
])('with %s, a deletion is not said to be one that can be undone', (_, deleted, unlisted) => {
  expect(told([deleted], [], unlisted)).toMatchObject([{ irreversible: true, details: [expect.any(String)] }]);
});

test('undo keeps a namespace that others have put something in, and deletes one with only what Kubernetes put there', () => {
  const [namespace, ours] = [object('Namespace', 'shop'), object('ConfigMap', 'ours')];
  const actions = (...others: KubeObject[]) =>
    sparingData([namespace, ours].map(removal), new Census([namespace, ours, ...others])).changes.map(
      ({ action }) => action,
    );
  expect(actions(object('ServiceAccount', 'default'))).toEqual(['remove', 'remove']);
  expect(actions(object('Secret', 'theirs'))).toEqual(['keep', 'remove']);
});

test('undo sets claims free of each owner above them, and deletes the rest', () => {
  const all = [
    object('Database', 'app'),
    object('StatefulSet', 'db', ['app']),
    object('Pod', 'p', ['db']),
    claim('c', ['db']),
  ];
  const { changes, left } = sparingData([removal(all[0]!)], new Census(all));
  expect(changes[0]!.writes.map((write) => [idOf(write.object), 'orphan' in write && write.orphan])).toEqual([
    ['Database shop/app', true],
    ['StatefulSet shop/db', true],
    ['Pod shop/p', false],
  ]);
  expect(left).toEqual([expect.stringContaining('PersistentVolumeClaim shop/c')]);
});

test('undo does not shrink a StatefulSet whose claims would go', () => {
  const restore = objectChange('restore', set(1), { live: set(2) });
  const { changes, left } = sparingData([restore], new Census([claim('data-db-0'), claim('data-db-1')]));
  expect(changes[0]!.object.spec).toMatchObject({ replicas: 2 });
  expect(left).toEqual([
    expect.stringMatching(/^spec.replicas .* would delete PersistentVolumeClaim shop\/data-db-1$/),
  ]);
});

test('undo has nothing to ask about a Job that the run made', () => {
  const job = object('Job', 'migrate');
  expect(withConsequences([removal(job)], new Census([job]), true)).toMatchObject([{ irreversible: false }]);
});
