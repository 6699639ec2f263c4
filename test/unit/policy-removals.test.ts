import { expect, test } from '@jest/globals';
import { judgeRemoval } from '../../policy/removals.js';
import { hostsOf, specOf, targetsIn } from '../support/spec.js';

const hosts = targetsIn(specOf({ hosts: hostsOf(5, 3) }));
const leavers = (role: string, count: number, alive = true) =>
  hosts
    .filter((host) => host.role === role)
    .slice(0, count)
    .map((host) => ({ ...host, alive }));

test.each([
  [1, 2, false],
  [1, 3, false],
  [2, 3, true],
  [2, 4, false],
  [2, 5, false],
  [3, 5, true],
])("removing %i of %i control planes, dead or alive, needs the gate's ID: %s", (count, all, needsId) => {
  for (const alive of [true, false]) {
    const removal = judgeRemoval(
      leavers('control-plane', count, alive),
      { controlPlanes: all - count, workers: 0 },
      0,
      {},
    );
    expect(removal).toMatchObject({ needsId, opensControlPlanes: false });
    expect(removal.losses.some((line) => line.includes(`${count} of the ${all} control planes`))).toBe(needsId);
  }
});

test.each([
  [1, 0, 0, true],
  [3, 0, 0, true],
  [3, 1, 0, false],
  [1, 1, 1, true],
  [1, 2, 1, false],
  [0, 0, 0, false],
])(
  "removing %i workers while %i stay or join and %i are left out needs the gate's ID: %s",
  (count, workers, leftOut, needsId) => {
    expect(judgeRemoval(leavers('worker', count), { controlPlanes: 1, workers }, leftOut, {})).toMatchObject({
      needsId,
      opensControlPlanes: needsId,
    });
  },
);

test.each([
  [true, /^move all pods to the control planes/],
  [false, /Pending .* controlPlane.schedulable is false/],
])('with schedulable: %s, the taints stay as they are and the gate says what follows', (schedulable, outlook) => {
  expect(judgeRemoval(leavers('worker', 1), { controlPlanes: 1, workers: 0 }, 0, { schedulable })).toMatchObject({
    needsId: true,
    opensControlPlanes: false,
    outlook: [expect.stringMatching(outlook)],
  });
});
