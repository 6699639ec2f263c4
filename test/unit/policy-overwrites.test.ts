import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { combined, editsOf, namesOf, runsWithEdits } from '../../policy/edits.js';
import { fieldsOf } from '../../policy/fields.js';
import { describeOverwrite, overwrites } from '../../policy/overwrites.js';
import { merge } from '../../render/documents.js';
import type { ClusterRecord } from '../../schemas/stored/record.js';
import { hostsOf, specOf } from '../support/spec.js';
import { runOf, Team } from '../support/team.js';

const file = (...layers: object[]) => ({ spec: specOf(layers.reduce((all, layer) => merge(all, layer), {})) });
const flags = (extraArgs: object) => ({ kubeProxy: { extraArgs } });
const workers = (...more: object[]) => ({
  hosts: hostsOf(1, more.length).map((host, at) => ({ ...host, ...more[at - 1] })),
});
const sans = (...extraSANs: string[]) => ({ controlPlane: { apiServer: { extraSANs } } });
const mirrors = (...names: string[]) => ({
  containerd: { mirrors: { 'docker.io': names.map((name) => `https://${name}.test`) } },
});
const inline = (...lines: string[]) => ({
  controlPlane: { scheduler: { extraFiles: [{ path: '/etc/x', content: lines.join('\n') }] } },
});
const OWN_EDIT = { namespaces: { mine: 'present' } };

describe.each<[string, object, object]>([
  ['kubeProxy.extraArgs.v', {}, flags({ v: 2 })],
  ['kubeProxy.extraArgs.v', flags({ v: 1 }), flags({ v: 2 })],
  ['kubeProxy.extraArgs.v', flags({ v: 1 }), {}],
  ['hosts[w2]', workers({}), workers({}, { labels: { a: 'b' } })],
  ['hosts[w2]', workers({}, {}), workers({})],
  ['hosts[w1].labels["example.com/zone"]', workers({}), workers({ labels: { 'example.com/zone': 'a' } })],
  ['hosts[w1].labels.env', workers({ labels: { env: 'test' } }), workers({ labels: { env: 'prod' } })],
  ['hosts[w1].taints[db/NoSchedule]', workers({}), workers({ taints: [{ key: 'db', effect: 'NoSchedule' }] })],
  ['kubernetes.version', { kubernetes: { version: '1.34.1' } }, {}],
  [
    'addons.metricsServer.enabled',
    { addons: { metricsServer: { enabled: false } } },
    { addons: { metricsServer: {} } },
  ],
  ['auth.tokens[ci]', {}, { auth: { tokens: [{ user: 'ci', token: { env: 'CI_TOKEN' } }] } }],
  ['controlPlane.apiServer.extraSANs[b.test]', sans('a.test'), sans('b.test', 'a.test')],
  ['containerd.mirrors["docker.io"]', mirrors('a', 'b'), mirrors('b', 'a')],
  ['kubelet.config.a.b', {}, { kubelet: { config: { a: { b: {} } } } }],
])("Ana's edit of %s", (field, old, current) => {
  const team = (by: string) => new Team(file(old)).apply(by, file(current));

  test('is undone by an older copy, with or without edits of its own', () => {
    expect(team('ana').undoneWith(file(old))).toEqual([`2 ana: ${field}`]);
    expect(team('ana').undoneWith(file(old, OWN_EDIT))).toEqual([`2 ana: ${field}`]);
  });

  test('is not by an edit of the current file, and Ben may undo the same edit of his own', () => {
    expect(team('ana').undoneWith(file(current, OWN_EDIT))).toEqual([]);
    expect(team('ben').undoneWith(file(old))).toEqual([]);
  });
});

describe('an older copy', () => {
  test('undoes each later run of others, and none from before it', () => {
    const [a, b, c, d] = [flags({ a: 1 }), flags({ b: 1 }), flags({ c: 1 }), flags({ d: 1 })];
    const team = new Team(file())
      .apply('ana', file(a))
      .apply('cy', file(a, b))
      .apply('ben', file(a, b, c))
      .apply('ana', file(a, b, c, d));
    expect(team.undoneWith(file(a))).toEqual(['3 cy: kubeProxy.extraArgs.b', '5 ana: kubeProxy.extraArgs.d']);
  });

  test('undoes what others did to a host that it lacks, and a value of theirs that it sets otherwise', () => {
    const labelled = workers({}, { labels: { a: 'b' } });
    const team = new Team(file())
      .apply('ben', file(workers({}, {})))
      .apply('cy', file(labelled))
      .apply('ana', file(labelled, flags({ v: 2 })));
    expect(team.undoneWith(file(flags({ v: 5 })))).toEqual([
      '3 cy: hosts[w2].labels.a',
      '4 ana: kubeProxy.extraArgs.v',
    ]);
  });

  test('is still older when it has been given the versions that apply asks for', () => {
    const on = (kubernetes: string, etcd: string) => ({ kubernetes: { version: kubernetes }, etcd: { version: etcd } });
    const team = new Team(file(on('1.33.4', '3.5.16')))
      .apply('ana', file(on('1.33.4', '3.5.16'), flags({ v: 2 })))
      .apply('ana', file(on('1.34.3', '3.5.16'), flags({ v: 2 })))
      .apply('ana', file(on('1.34.3', '3.5.26'), flags({ v: 2 })));
    expect(team.undoneWith(file(on('1.34.3', '3.5.26')))).toEqual(['2 ana: kubeProxy.extraArgs.v']);
  });

  test('is found within a text or a sequence that it has edited elsewhere', () => {
    const text = new Team(file(inline('a', 'b', 'c', 'd'))).apply('ana', file(inline('a', 'new', 'b', 'c', 'd')));
    expect(text.undoneWith(file(inline('a', 'b', 'c', 'mine')))).toHaveLength(1);
    expect(text.undoneWith(file(inline('a', 'newer', 'b', 'c', 'mine')))).toEqual([]);
    const list = new Team(file(mirrors('a', 'b'))).apply('ana', file(mirrors('new', 'a', 'b')));
    expect(list.undoneWith(file(mirrors('a', 'b', 'mine')))).toHaveLength(1);
    expect(list.undoneWith(file(mirrors('new', 'a', 'b', 'mine')))).toEqual([]);
  });

  test('undoes nothing of a run that was rolled back', () => {
    const team = new Team(file()).apply('ana', file(flags({ v: 1 }))).apply('cy', file(flags({ v: 2 })));
    team.runs.at(-1)!.outcome = 'rolled-back';
    expect(team.apply('ben', file(flags({ v: 1 }))).undoneWith(file())).toEqual(['2 ana: kubeProxy.extraArgs.v']);
  });

  test('is described by run, person, time and fields', () => {
    expect(describeOverwrite({ ...runOf(4, 'ana'), fields: ['hosts[w2]', 'etcd.version'] })).toBe(
      'undo what run 4 (apply) by ana did at 2030-01-02 03:04:05 UTC to hosts[w2], etcd.version',
    );
  });
});

describe('the current file', () => {
  test("may give another's field a new value, and drop what the cluster was built with", () => {
    const team = new Team(file(workers({}, {}), flags({ a: 1 }))).apply(
      'ana',
      file(workers({}, { labels: { a: 'b' } }), flags({ a: 1, v: 2 })),
    );
    expect(team.undoneWith(file(workers({}), flags({ v: 3 })))).toEqual([]);
  });

  test("may drop a part of another's new host", () => {
    const team = new Team(file()).apply('ana', file(workers({}, { labels: { a: 'b' } })));
    expect(team.undoneWith(file(workers({}, {})))).toEqual([]);
  });

  test('may drop what another added long ago, since it has what came after', () => {
    const team = new Team(file()).apply('ana', file(flags({ old: 1 }))).apply('ana', file(flags({ old: 1, a: 1 })));
    expect(team.undoneWith(file(flags({ a: 1 })))).toEqual(['2 ana: kubeProxy.extraArgs.old']);
    expect(team.apply('cy', file(flags({ old: 1, a: 1, b: 1 }))).undoneWith(file(flags({ a: 1, b: 1 })))).toEqual([]);
  });

  test("may undo Ben's own run, though another once made the same edit", () => {
    const team = new Team(file())
      .apply('ana', file(flags({ v: 2 })))
      .apply('ana', file())
      .apply('ben', file(flags({ v: 2 })));
    expect(team.undoneWith(file())).toEqual([]);
  });
});

test('in any history, an old copy names whoever last changed a field that it changes, and new values name nobody', () => {
  const edits = fc.dictionary(fc.constantFrom('a', 'b', 'c', 'd'), fc.constantFrom(1, 2, 3, null), { minKeys: 1 });
  const history = fc.array(fc.tuple(fc.constantFrom('ana', 'ben', 'cy'), edits), { minLength: 1, maxLength: 8 });
  const property = fc.property(history, fc.nat(), (runs, pick) => {
    const states: Record<string, unknown>[] = [{}];
    const team = new Team(file());
    for (const [by, edit] of runs) {
      states.push(merge(states.at(-1)!, edit));
      team.apply(by, file(flags(states.at(-1)!)));
    }
    const [old, now] = [states[pick % states.length]!, states.at(-1)!];
    const named = team.undoneWith(file(flags(old), OWN_EDIT)).map((line) => parseInt(line));
    for (const key of ['a', 'b', 'c', 'd'].filter((each) => old[each] !== now[each])) {
      const last = states.findLastIndex((state) => state[key] !== now[key]);
      expect(named.includes(last + 2)).toBe(runs[last]![0] !== 'ben');
    }
    expect(team.undoneWith(file(flags({ ...now, a: 9, e: 9 })))).toEqual([]);
  });
  fc.assert(property, { seed: 11, numRuns: 150 });
});

test('order, places, logins and ways of working are no difference', () => {
  const checkout = (root: string, order: <T>(list: T[]) => T[]) => ({
    hosts: order(hostsOf(1, 2)),
    ssh: { user: root, privateKey: { file: `/${root}/key` } },
    run: { concurrency: root.length },
    backup: { to: { directory: `/${root}/backups` } },
    kubernetes: { version: '1.34.3', artifacts: { directory: `/${root}/bundle` } },
    ...sans(...order(['a.test', 'b.test'])),
    ...flags(
      Object.fromEntries(
        order([
          ['a', 1],
          ['b', { env: root }],
        ]),
      ),
    ),
    auth: {
      bindings: order([
        { clusterRole: 'view', users: order(['x', 'y']) },
        { clusterRole: 'edit', users: ['z'] },
      ]),
    },
    addons: {
      manifests: order(['a', 'b']).map((name) => ({ name, source: { file: `/${root}/${name}.yaml` } })),
      charts: [{ name: 'c', chart: { path: `/${root}/chart` } }],
    },
  });
  const ours = file(checkout('ana', (list) => list));
  const theirs = file(checkout('benjamin', (list) => list.toReversed()));
  Object.assign(theirs.spec.hosts[0]!, { address: 'alias', ssh: { port: 2222 } });
  expect(editsOf(ours, theirs)).toEqual([]);
  theirs.spec.hosts[1]!.nodeAddress = '192.0.2.200';
  expect(namesOf(editsOf(ours, theirs))).toEqual(['hosts[w1].nodeAddress']);
});

test('what a run takes back itself is no edit of its own', () => {
  const [before, during, after] = [file(), file(flags({ a: 1, b: 1 })), file(flags({ a: 2 }))];
  expect(combined(editsOf(before, during), editsOf(during, after))).toEqual([
    { field: 'kubeProxy.extraArgs.a', to: '2' },
  ]);
});

test('runs that were recorded with no edits are judged by the specs that they would roll back to', () => {
  const [first, second, third] = [file().spec, file(flags({ a: 1 })).spec, file(flags({ a: 1, b: 1 })).spec];
  const undo = (spec: typeof first) => ({ undo: { after: 0, spec, members: [] } });
  const runs = [
    runOf(1, 'ana', undo(first)),
    runOf(2, 'ana', undo(first)),
    runOf(3, 'di', { outcome: 'rolled-back' }),
    runOf(4, 'cy', undo(second)),
  ];
  const found = overwrites(
    runsWithEdits({ runs, spec: third } as ClusterRecord),
    fieldsOf(third),
    fieldsOf(first),
    'ben',
  );
  expect(found.map(({ number, fields }) => [number, fields])).toEqual([
    [2, ['kubeProxy.extraArgs.a']],
    [4, ['kubeProxy.extraArgs.b']],
  ]);
});

test('runs that each relabel 1,000 hosts keep few edits, among them the one of another kind', () => {
  const { spec } = file(flags({ v: 0 }));
  const fleet = (round: number, v: number) => ({
    spec: {
      ...spec,
      hosts: Array.from({ length: 1000 }, (_, at) => ({
        ...spec.hosts[1]!,
        name: `w${at}`,
        labels: { round: `${round}` },
      })),
      kubeProxy: { config: {}, extraArgs: { v } },
    },
  });
  const team = new Team(fleet(0, 0));
  for (let round = 1; round <= 25; round++) team.apply('ana', fleet(round, round));
  expect(team.runs.slice(1).map(({ edits, moreEdits }) => [edits!.length, moreEdits])).toEqual([
    ...Array(5).fill([20, 981]),
    ...Array(20).fill([100, 901]),
  ]);
  expect(JSON.stringify(team.runs).length).toBeLessThan(150_000);
  expect(team.undoneWith(fleet(25, 24))).toEqual(['26 ana: kubeProxy.extraArgs.v']);
  expect(team.undoneWith(fleet(0, 0))).toHaveLength(25);
});
