import { describe, expect, test } from '@jest/globals';
import { compareService } from '../../activities/host/compare-services.js';
import { undoChanges } from '../../activities/host/undo.js';
import { headline } from '../../activities/remote/change.js';
import { sha256 } from '../../activities/remote/commit.js';
import type { JournalEntry, PathState } from '../../schemas/stored/host.js';
import { observed, type Sketch } from '../support/observation.js';

const UNIT = '/etc/systemd/system/app.service';

const state = (content?: string): PathState =>
  content === undefined ? { type: 'absent' } : { type: 'file', mode: 0o644, owner: '0:0', digest: sha256(content) };

function wrote(path: string, before: string | undefined, after: string): JournalEntry {
  return { kind: 'path', path, before: state(before), after: state(after), kept: before && `/kept/${before}` };
}

const service = (name: string, ran = true): JournalEntry => ({ kind: 'service', name, active: ran, enabled: ran });
const files = (contents: Record<string, string>) =>
  Object.fromEntries(Object.entries(contents).map(([path, content]) => [path, { content }]));

function undo(entries: JournalEntry[], host: Sketch, spared = false) {
  const changes = undoChanges(observed(host), entries, 7, () => spared);
  const operations = changes.flatMap((change) => change.operations.map((operation) => operation.join(' ')));
  return { changes, operations, lines: changes.map(headline) };
}

describe('the order of undo', () => {
  test('is: stop what is new, put everything back from the newest, restart what ran', () => {
    const entries: JournalEntry[] = [
      { kind: 'sysctl', name: 'net.ipv4.ip_forward', before: '0' },
      wrote('/etc/old.conf', 'old', 'new'),
      service('old'),
      { kind: 'path', path: '/etc/app', before: state(), after: { type: 'directory', mode: 0o755 } },
      wrote('/etc/app/app.conf', undefined, 'new'),
      { kind: 'data', path: '/var/lib/etcd' },
      service('store', false),
      wrote(UNIT, undefined, 'unit'),
      service('app', false),
    ];
    const { lines } = undo(entries, {
      texts: { '/proc/sys/net/ipv4/ip_forward': '1\n' },
      directories: { '/etc/app': 0o755, '/var/lib/etcd/member': 0o700 },
      files: files({ '/etc/old.conf': 'new', '/etc/app/app.conf': 'new', [UNIT]: 'unit' }),
      units: { old: { startedWith: { '/etc/old.conf': 'new' } }, store: {}, app: {} },
    });
    expect(lines).toEqual([
      'stop app',
      'stop store',
      `remove ${UNIT}`,
      "set etcd's data aside in /var/lib/slipway-kept/etcd-run-7 (or in /var/lib/etcd/.slipway-undone-run-7, if there is no room)",
      'remove /etc/app/app.conf',
      'remove /etc/app/',
      'restore /etc/old.conf',
      'set net.ipv4.ip_forward = 0',
      'restart old',
    ]);
  });

  test('starts every service before it waits for any, and only a working one is disrupted', () => {
    const { operations, changes } = undo([wrote('/a', 'old', 'new'), service('up'), service('down')], {
      files: files({ '/a': 'new' }),
      units: { up: { startedWith: { '/a': 'new' } }, down: { active: false } },
    });
    expect(operations.map((each) => each.split(' ', 2).join(' '))).toEqual([
      'restore /a',
      'start up',
      'start down',
      'await up',
      'await down',
    ]);
    expect(changes.filter((change) => change.disruptive).map(headline)).toEqual(['restart up']);
  });

  test('waits for a new pod to go, and for an old one to run with its old inputs', () => {
    const manifest = (name: string) => `/etc/kubernetes/manifests/${name}.manifest`;
    const entries: JournalEntry[] = [
      wrote(manifest('first'), 'old', 'new'),
      { kind: 'pod', name: 'first', running: 'old-digest' },
      wrote(manifest('second'), undefined, 'new'),
      { kind: 'pod', name: 'second' },
    ];
    const { operations } = undo(entries, {
      files: files({ [manifest('first')]: 'new', [manifest('second')]: 'new' }),
      pods: { first: 'new-digest', second: 'new-digest' },
    });
    expect(operations.slice(2)).toEqual([
      expect.stringMatching(/^await_no_pod second /),
      expect.stringMatching(/^await_pod first old-digest /),
    ]);
  });
});

describe('what undo leaves out or adds', () => {
  const entries = [wrote('/a', 'old', 'new'), service('app')];

  test('a change that was journalled and never made needs nothing', () => {
    const host = { files: files({ '/a': 'old' }), units: { app: { startedWith: { '/a': 'old' } } } };
    expect(undo(entries, host).lines).toEqual([]);
  });

  test('a service that never read the new file is not restarted', () => {
    const host = { files: files({ '/a': 'new' }), units: { app: { startedWith: { '/a': 'old' } } } };
    expect(undo(entries, host).lines).toEqual(['restore /a']);
  });

  test('an undo that was cut short after the file still restarts the service', () => {
    const host = { files: files({ '/a': 'old' }), units: { app: { startedWith: { '/a': 'new' } } } };
    expect(undo(entries, host).lines).toEqual(['restart app']);
  });

  test('a service that a reboot started with the new file is restarted, although the run never reached it', () => {
    const units = { reader: { startedWith: { '/a': 'new' } }, other: { startedWith: { '/b': 'b' } } };
    const { lines } = undo([wrote('/a', 'old', 'new')], { files: files({ '/a': 'new' }), units });
    expect(lines).toEqual(['restore /a', 'restart reader']);
  });

  test.each(['second', 'third'])("after a retry, the first record wins, and the %s text is no one else's", (now) => {
    const retried = [wrote('/a', 'first', 'second'), wrote('/a', 'second', 'third')];
    expect(undo(retried, { files: files({ '/a': now }) }).operations).toEqual(['restore /a /kept/first']);
  });

  test.each([{ content: 'theirs' }, { content: 'new', mode: 0o600 }, { content: 'new', owner: '1000:0' }])(
    "someone's edit, %j, is a loss: rescued if approved, and otherwise left",
    (edited) => {
      const [journal, host] = [[wrote('/a', 'old', 'new')], { files: { '/a': edited } }];
      const { changes, operations } = undo(journal, host);
      expect(changes).toMatchObject([{ loss: true }]);
      expect(operations).toEqual(['rescue /a /var/lib/slipway/overwritten/7/a', 'restore /a /kept/old']);
      expect(undo(journal, host, true).operations).toEqual([]);
    },
  );
});

describe('what services and people have written', () => {
  const made = (path: string): JournalEntry => ({ kind: 'path', path, before: state(), after: { type: 'directory' } });

  test('keeps its directory, and those above it', () => {
    const entries = [made('/log'), made('/log/audit'), made('/log/empty'), wrote('/log/empty/a', undefined, 'a')];
    const directories = { '/log': 0o755, '/log/audit': 0o755, '/log/empty': 0o755 };
    const { lines } = undo(entries, {
      directories,
      files: files({ '/log/audit/audit.log': 'x', '/log/empty/a': 'a' }),
    });
    expect(lines).toEqual(['remove /log/empty/a', 'remove /log/empty/']);
  });

  test('stays in a log that the run made', () => {
    const path = '/var/log/kube-apiserver.log';
    const entry: JournalEntry = { kind: 'path', path, before: state(), after: { type: 'file' } };
    expect(undo([entry], { files: files({ [path]: 'lines' }) }).lines).toEqual([]);
  });

  test("stays in a directory that has taken a file's place", () => {
    expect(undo([wrote('/a', 'old', 'new')], { directories: { '/a': 0o755 } }).lines).toEqual([]);
  });

  test("is set aside, if it is etcd's data, and nothing beside it is touched", () => {
    const directories = { '/etcd': 0o700, '/etcd/member': 0o700, '/etcd/.slipway-before-run-3': 0o700 };
    expect(undo([made('/etcd'), { kind: 'data', path: '/etcd' }], { directories }).operations).toEqual([
      'set_aside /etcd/member /etcd/.slipway-undone-run-7',
      'move_if_room /etcd/.slipway-undone-run-7 /var/lib/slipway-kept/etcd-run-7',
    ]);
  });
});

test.each([
  ['activating', ['restore /a /kept/old', 'stop app', 'resume app true true']],
  ['inactive\nJob=412', ['restore /a /kept/old', 'stop app', 'resume app true true']],
  ['inactive\nJob=', ['stop app', 'restore /a /kept/old']],
])('a service that the run found %j is left running only if nobody had stopped it', (ActiveState, expected) => {
  const found = observed({ units: { app: { state: ActiveState } } });
  const [start] = compareService(found, { kind: 'service', name: 'app', inputs: ['/a'] }, () => 'new', 1);
  const { operations } = undo([wrote('/a', 'old', 'new'), ...start!.undo], {
    files: files({ '/a': 'new' }),
    units: { app: { startedWith: { '/a': 'new' } } },
  });
  expect(operations).toEqual(expected);
});

test('after an API server is back, undo waits for the daemons that held a lease, unless they were stopped', () => {
  const { operations } = undo([service('kube-apiserver')], {
    units: { 'kube-apiserver': { active: false }, 'kube-scheduler': {}, 'kube-controller-manager': { active: false } },
  });
  expect(operations).toEqual(['start kube-apiserver if-noted', 'await kube-apiserver 90', 'await kube-scheduler 90']);
});

describe('undoing a switch of the control plane takes turns, since what works is stopped', () => {
  const manifest = '/etc/kubernetes/manifests/kube-apiserver.manifest';
  const pod = (running?: string): JournalEntry => ({ kind: 'pod', name: 'kube-apiserver', running });
  const disruptive = (entries: JournalEntry[], host: Sketch) =>
    undo(entries, host)
      .changes.filter((change) => change.disruptive)
      .map(headline);

  test('to static pods', () => {
    const entries = [service('kube-apiserver'), wrote(manifest, undefined, 'pod'), pod()];
    const host = { files: files({ [manifest]: 'pod' }), pods: { 'kube-apiserver': 'new' } };
    expect(disruptive(entries, { ...host, units: { 'kube-apiserver': { active: false } } })).toEqual([
      'stop kube-apiserver',
    ]);
  });

  test('to systemd', () => {
    expect(disruptive([pod('old'), service('kube-apiserver', false)], { units: { 'kube-apiserver': {} } })).toEqual([
      'stop kube-apiserver',
    ]);
  });
});
