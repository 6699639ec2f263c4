import { describe, expect, test } from '@jest/globals';
import { removedApis } from '../../activities/cluster/upgrade.js';
import { whyNeeded } from '../../activities/etcd/members.js';
import { versionProblems } from '../../policy/route.js';
import { safeguards } from '../../policy/safeguards.js';
import { reportsVersion } from '../../schemas/cluster/versions.js';
import { asRecorded } from '../../schemas/stored/record.js';
import { hostsOf, membersOf, specOf, targetsIn } from '../support/spec.js';

describe('the first member of etcd', () => {
  // A letter for each member: healthy, down or learner.
  test.each([
    ['hhh', 'restart', true],
    ['hhd', 'restart', false],
    ['dhd', 'restart', true],
    ['hhhhd', 'restart', true],
    ['hhhdd', 'restart', false],
    ['hhdl', 'restart', false],
    ['h', 'restart', true],
    ['hh', 'restart', true],
    ['hh', 'leave', true],
    ['dhh', 'leave', true],
    ['hhd', 'leave', false],
    ['hhhdd', 'leave', false],
    ['dhhhd', 'leave', true],
  ])('among %s may %s: %s', (letters, what, allowed) => {
    const members = [...letters].map((letter, index) => ({
      id: `${index}`,
      name: `cp${index}`,
      peerUrl: `${index}`,
      learner: letter === 'l',
      healthy: letter !== 'd',
    }));
    expect(whyNeeded(members, '0', what === 'leave') === undefined).toBe(allowed);
  });
});

describe('an upgrade', () => {
  test.each([
    ['1.31.4 3.5.16', '1.34.3 3.5.26', undefined],
    ['1.34.3 3.5.26', '1.34.1 3.5.16', undefined],
    ['1.34.3 3.5.26', '1.34.3 3.6.4', undefined],
    ['1.99.0 3.5.100', '1.100.0 3.6.4', undefined],
    ['1.34.3 3.5.25', '1.34.3 3.6.4', '3.5.26 or a later 3.5 first'],
    ['1.36.4 3.6.14', '1.37.3 3.7.1', undefined],
    ['1.34.3 3.5.30', '1.34.3 3.7.1', 'cannot skip a minor'],
    ['1.34.3 3.6.4', '1.34.3 3.7.1', '3.6.11 or a later 3.6 first'],
    ['1.34.3 3.6.4', '1.34.3 3.5.26', 'etcd cannot go back'],
    ['1.34.0 3.5.16', '1.33.9 3.5.16', 'Kubernetes cannot go back'],
  ])('from %s to %s', (from, to, refusal) => {
    const [now, target] = [from, to].map((text) => text.split(' ')).map(([kubernetes, etcd]) => ({ kubernetes, etcd }));
    expect(versionProblems(now, target, false)).toEqual(refusal ? [expect.stringContaining(refusal)] : []);
  });

  test('minds only the APIs that are gone by its last version', () => {
    const line = (resource, release) =>
      `apiserver_requested_deprecated_apis{group="g",removed_release="${release}",resource="${resource}",subresource="status",version="v1beta1"} 1`;
    const metrics = [line('soon', '1.32'), line('later', '1.35'), line('never', '')];
    expect(removedApis(metrics, '1.34.3')).toEqual(['soon in g/v1beta1 (gone in 1.32)']);
  });

  test("takes a vendor's suffix for the release, and a longer number for another", () => {
    expect(['Kubernetes v1.34.3+vendor.1', 'v1.34.30', ''].map((said) => reportsVersion(said, '1.34.3'))).toEqual([
      true,
      false,
      false,
    ]);
  });
});

describe('the safeguards', () => {
  const built = specOf({ hosts: hostsOf(3, 1) });

  function refusals({ spec = built, answering = ['cp1', 'cp2', 'cp3'], copy = {}, fields = {}, ...request }) {
    const record = { uid: 'u', founded: true, spec: built, members: membersOf(built), runs: [], ...fields };
    const copies = answering.map((name) => ({ name, record, hasKeys: true, hasEtcdData: true, ...copy }));
    const { problems, waived } = safeguards(
      { record, copies },
      { purpose: 'apply', spec, ...request },
      targetsIn(spec),
      [],
    );
    return [...problems.map(({ message }) => message), ...waived];
  }
  const withHosts = (hosts) => specOf({ hosts });
  const unfinished = { unfinished: { workflow: 'upgrade' } };

  test.each([
    ['a majority', { answering: ['cp2', 'cp3'] }],
    ['a new host', { spec: withHosts(hostsOf(4, 2)) }],
    ['the rest of an upgrade', { fields: unfinished, purpose: 'upgrade' }],
    ['a restore onto other hosts', { spec: withHosts(hostsOf(1, 3)), answering: ['cp1'], purpose: 'restore' }],
  ])('let through %s', (_, given) => expect(refusals(given)).toEqual([]));

  test.each([
    [{ answering: ['cp1'] }, 'only 1 of the 3'],
    [{ copy: { hasEtcdData: false } }, 'Use slipway restore'],
    [{ fields: unfinished }, 'the last upgrade is unfinished'],
    [{ fields: { unfinished: { workflow: 'restore' } }, purpose: 'upgrade' }, 'the last restore is unfinished'],
    [{ spec: withHosts(hostsOf(3, 2)), purpose: 'upgrade' }, 'Only slipway apply adds a host'],
    [{ copy: { isLearner: true }, purpose: 'repair' }, 'Only slipway apply makes it one'],
    [
      { spec: withHosts([...hostsOf(3, 0), { name: 'w1', address: '192.0.2.9', role: 'worker' }]) },
      'cannot become 192.0.2.9',
    ],
    [{ limit: ['w1', 'w7'] }, 'the limit names w7'],
    [{ limit: ['cp1'], fields: { founded: false } }, 'needs every control-plane host'],
  ])('refuse %#', (given, message) => expect(refusals(given)[0]).toContain(message));

  test('say what a take-over waives, and only where it does', () => {
    expect(refusals({ answering: ['cp1'], takeOver: true })).toEqual([
      expect.stringMatching(/^waive the majority safeguard, and go on with only 1 of the 3/),
    ]);
    expect(refusals({ takeOver: true })).toEqual([]);
  });
});

test("upkeep takes the file's logins and the record's hosts and settings", () => {
  const [cp1] = hostsOf(1, 0);
  const given = specOf({
    ssh: { user: 'new' },
    hosts: [{ ...cp1, ssh: { port: 2222 }, labels: { a: 'b' } }],
    namespaces: { team: 'present' },
  });
  expect(asRecorded(specOf(), given)).toEqual(
    specOf({ ssh: { user: 'new' }, hosts: [{ ...cp1, ssh: { port: 2222 } }, hostsOf(0, 1)[0]] }),
  );
});
