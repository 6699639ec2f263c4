import { describe, expect, test } from '@jest/globals';
import { Artifacts } from '../../activities/artifacts/index.js';
import { HostComparison } from '../../activities/host/compare.js';
import { compareService } from '../../activities/host/compare-services.js';
import { withInventory } from '../../activities/host/inventory.js';
import { INVENTORY } from '../../activities/host/observe.js';
import { resetChanges } from '../../activities/host/reset.js';
import { headline } from '../../activities/remote/change.js';
import { manifestPath, ROOT_KUBECONFIG } from '../../render/paths.js';
import type { Resource } from '../../render/resource.js';
import { ASSUMED_FACTS, PLACEHOLDER_KEYS } from '../../render/view.js';
import { observed, type Sketch } from '../support/observation.js';

const TAKEN: Sketch = {
  inventory: { paths: ['/a'], adopted: ['/a'] },
  files: { '/a': { content: 'ours' } },
  originals: { '/a': 'theirs' },
};
const RESTORED = 'restore /a (as it was before Slipway replaced it)';
const forgotten = (path: string) => `update ${INVENTORY} (to let go of ${path})`;

function compared(sketch: Sketch, resources: Resource[] = [], orphans: string[] = []) {
  const seen = observed(sketch);
  const fixed = { facts: ASSUMED_FACTS, keys: PLACEHOLDER_KEYS, artifacts: new Artifacts({}), seconds: 1 };
  return {
    seen,
    comparison: new HostComparison({ resources: new Map([['files', resources]]), seen, orphans, ...fixed }),
  };
}

const cleanup = async (...args: Parameters<typeof compared>) =>
  (await compared(...args).comparison.changes('cleanup')).map(headline);

describe('a path that is no longer wanted', () => {
  test('gets its original back, which is dropped only after the inventory has let go', async () => {
    const { seen, comparison } = compared(TAKEN);
    const changes = withInventory(seen, await comparison.changes('cleanup'), comparison.unwanted());
    expect(headline(changes[0]!)).toBe(RESTORED);
    const names = changes.flatMap(({ operations }) => operations.map(([name]) => name));
    expect(names).toEqual(['give_back', 'file', 'publish', 'drop_original']);
  });

  const LOG = '/var/log/kube-apiserver.log';
  test.each<[string, Sketch, string]>([
    ['that somebody has deleted', { ...TAKEN, files: {} }, RESTORED],
    ['whose original is gone', { ...TAKEN, originals: {} }, 'remove /a'],
    ['that is now a directory', { ...TAKEN, files: {}, directories: { '/a': 0o755 } }, forgotten('/a')],
    ['that replaced nothing and is gone', { inventory: { paths: ['/a'] } }, forgotten('/a')],
    ['that is a log', { inventory: { paths: [LOG] }, files: { [LOG]: { content: 'lines' } } }, forgotten(LOG)],
  ])('%s', async (_, sketch, line) => {
    expect(await cleanup(sketch)).toEqual([line]);
  });

  test('is held while it is the manifest of a pod that must not run', async () => {
    const path = manifestPath('app');
    const sketch = { inventory: { paths: [path], adopted: [path] }, originals: { [path]: 'theirs' } };
    expect(await cleanup(sketch, [{ kind: 'stopped-pod', name: 'app' }])).toEqual([]);
  });
});

test('an original that was left behind comes back only to an empty place', async () => {
  expect(await cleanup({ originals: TAKEN.originals }, [], ['/a'])).toEqual([RESTORED]);
  expect(await cleanup({ ...TAKEN, inventory: {} }, [], ['/a'])).toEqual([]);
});

test("a reset removes root's link to the admin's kubeconfig, and not a file in its place", () => {
  const inventory = { paths: [ROOT_KUBECONFIG] };
  const subjects = (sketch: Sketch) => resetChanges(observed(sketch), [], 'bridge').map(({ subject }) => subject);
  expect(subjects({ inventory, links: { [ROOT_KUBECONFIG]: 'admin' } })).toContain(ROOT_KUBECONFIG);
  expect(subjects({ inventory, files: { [ROOT_KUBECONFIG]: { content: 'theirs' } } })).not.toContain(ROOT_KUBECONFIG);
});

test.each([
  ['active', true],
  ['activating', true],
  ['inactive', false],
])("somebody's service that Slipway found %s is started by a reset: %s", (state, starts) => {
  const seen = observed({ units: { app: { state } } });
  const started = compareService(seen, { kind: 'service', name: 'app', inputs: ['/a'] }, () => 'new', 1);
  const [update] = withInventory(seen, started, { paths: [], services: [] });
  const inventory = JSON.parse(update!.operations.find(([name]) => name === 'file')!.at(-1)!);
  const operations = resetChanges(observed({ inventory }), [], 'bridge').flatMap((change) => change.operations);
  expect(operations).toContainEqual(['resume', 'app', 'true', String(starts)]);
});

test("a member's first data cannot be undone", async () => {
  const { comparison } = compared({}, [{ kind: 'data', path: '/var/lib/etcd' }]);
  expect(await comparison.changes('files')).toMatchObject([{ action: 'create', irreversible: true }]);
});
