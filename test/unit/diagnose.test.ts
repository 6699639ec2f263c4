// The log lines are those of real daemons on the lab, shortened.
import { describe, expect, test } from '@jest/globals';
import { diagnose } from '../../activities/inspect/diagnose.js';
import { evidenceIn, type ClusterEvidence, type HostEvidence } from '../../activities/inspect/evidence.js';
import { addWithParts, isShareable, withoutShapes } from '../../activities/inspect/scrub.js';
import { Output } from '../../activities/remote/script.js';
import { Redactor } from '../../activities/secrets/redactor.js';
import { told } from '../support/diagnosis.js';
import { object } from '../support/objects.js';
import { hostsOf, specOf } from '../support/spec.js';

const NOW = 1_800_000_000;
const REFUSED = 'curl: (7) Failed to connect\nHTTP 000';
const STARTING = 'systemd[1]: Starting x.service - X...';
const EXITED = 'systemd[1]: x.service: Main process exited, code=exited, status=1/FAILURE';
const BAD_FLAG = 'Error: unknown flag: --bogus';
const MANIFEST = '/etc/kubernetes/manifests/kube-scheduler.manifest';
const NO_LEADER = '{"health":"false","reason":"RAFT NO LEADER"}\n\nHTTP 503\n{"etcdserver":"3.5.16"}\nHTTP 200';

const unit = (state: string, restarts = 0) =>
  `LoadState=loaded\nActiveState=${state}\nNRestarts=${restarts}\nResult=${state === 'activating' ? 'exit-code' : 'success'}`;
const journal = (secondsAgo: number, ...lines: string[]) =>
  lines.map((line) => `${NOW - secondsAgo}.1 ${line}\n`).join('');

/** A host whose script printed these records. Each daemon with a `unit:` record is a service. */
function host(records: Record<string, string> = {}, more: Partial<HostEvidence> = {}): HostEvidence {
  const services = Object.keys(records).flatMap((name) => /^unit:(.*)/.exec(name)?.[1] ?? []);
  const inventory = { version: 1, paths: 'pods' in records ? [MANIFEST] : [], adopted: [], services };
  const all = { time: `${NOW}`, '/var/lib/slipway/inventory.json': JSON.stringify(inventory), ...records };
  const stdout = Object.entries(all).map(([name, text]) => `text\t${name}\t${Buffer.from(text).toString('base64')}\n`);
  const output = new Output({ code: 0, stdout: stdout.join(''), stderr: '' });
  return { ...evidenceIn('cp1', output), skew: 0, certificates: [], ...more };
}

const node = (name: string, status = 'True', message = '') =>
  object('v1', 'Node', name, { status: { conditions: [{ type: 'Ready', status, message }] } });

function judge(hosts: HostEvidence[], objects: Partial<ClusterEvidence> = {}, only?: string) {
  const cluster = { nodes: hosts.map(({ name }) => node(name)), workloads: [], ailing: [], warnings: [], ...objects };
  const { findings, warnings } = diagnose(specOf({ hosts: hostsOf(3, 1) }), { hosts, absent: [], cluster }, only);
  return [...findings.map(told), ...warnings];
}

const kubelet = (state: string, restarts: number, answer: string, log: string) =>
  judge([host({ 'unit:kubelet': unit(state, restarts), 'answer:kubelet': answer, 'journal:kubelet': log })]);

describe('a unit', () => {
  test.each([
    ['etcd[1]: flag provided but not defined: -bogus', 'It does not know the flag --bogus.'],
    ['x[1]: Error: invalid argument "x" for "-v, --v" flag: strconv.ParseUint', 'It refuses the value of --v.'],
    [
      'x[1]: {"level":"fatal","error":"listen tcp 192.0.2.1:2380: bind: address already in use"}',
      'Port 2380 is in use.',
    ],
    [
      'x[1]: E1229 "command failed" err="open /etc/a.key: no such file or directory"',
      'The file /etc/a.key is missing.',
    ],
    ['x[1]: containerd: failed to load TOML: /etc/c.toml: (21, 3): unexpected', 'It cannot make sense of /etc/c.toml.'],
    [
      'E0101 leaderelection.go:448] error retrieving resource lock kube-system/x: Get "https://127.0.0.1:6443/": EOF',
      'It gets no answer from an API server.',
    ],
    [
      "x[1]: containerd: failed to unmarshal TOML at row 23 column 4: toml: expected ']]' to close array table name",
      'It cannot make sense of /etc/containerd/config.toml, or of a file that it imports there.',
    ],
    ['x[1]: E1229 "Could not stat" err="stat /var/log/pods/a: no such file or directory"', '?'],
    ['x[1]: E1229 "Unable to authenticate the request" err="x509: certificate has expired"', '?'],
  ])('that exits after %s: %s', (line, cause) => {
    const log = journal(9, STARTING, BAD_FLAG.replace('bogus', 'earlier'), EXITED, STARTING, line, EXITED);
    const [found = ''] = kubelet('activating', 4, REFUSED, log);
    expect(found).toContain(`cp1: kubelet keeps exiting (5 times): ${cause} | ${line}`);
  });

  test('is in a loop though it is up at this instant, but not once it has stayed up', () => {
    const log = (secondsAgo: number) => journal(secondsAgo, STARTING, BAD_FLAG, EXITED, STARTING);
    expect(kubelet('active', 9, 'ok\nHTTP 200', log(2))).toEqual([expect.stringContaining('--bogus')]);
    expect(kubelet('active', 9, 'ok\nHTTP 200', log(60))).toEqual([]);
  });

  test("that hangs is not given an earlier run's cause, nor an old one", () => {
    const full = 'x[1]: E1229 no space left on device';
    const log = journal(900, STARTING, BAD_FLAG, EXITED, STARTING, full);
    expect(kubelet('active', 1, 'curl: (28) timed out\nHTTP 000', log)).toEqual([
      'cp1: kubelet fails its health check: ? | curl: (28) timed out',
    ]);
  });
});

describe('a static pod', () => {
  const pod = (pods: string, file: string, more = {}) => {
    const own = { 'answer:kube-scheduler': REFUSED, 'file:kube-scheduler': file, 'written:kube-scheduler': `${NOW}` };
    return judge([host({ pods, manifests: MANIFEST, 'unit:kubelet': unit('active'), ...own, ...more })]).join('\n');
  };

  test('is judged by its last run alone', () => {
    expect(pod('', `Error: unknown flag: --earlier\n${BAD_FLAG}`)).toContain('It does not know the flag --bogus.');
    expect(pod('kube-scheduler:1', BAD_FLAG)).toContain('fails its health check: ?');
    const full = 'E1229 10:00:00.1 no space left on device';
    expect(pod('kube-scheduler:1', `${full}\nI1229 10:01:00.1 ok`)).toContain('is full');
    expect(pod('kube-scheduler:1', `${full}\nI1229 11:00:00.1 ok`)).toContain('fails its health check: ?');
  });

  test('that the kubelet does not start is not judged by its own log', () => {
    const line =
      'k[1]: E1229 MountVolume.SetUp failed pod "kube-scheduler-cp1" : hostPath type check failed: /etc/a is not a file';
    expect(pod('', BAD_FLAG, { 'journal:kubelet': journal(5, line) })).toContain('The file /etc/a is missing.');
    expect(pod('', BAD_FLAG, { 'unit:kubelet': unit('inactive') })).toMatch(/^so .* which needs kubelet/m);
  });
});

describe('etcd', () => {
  const member = (name: string, answer: string) =>
    host({ 'unit:etcd': unit('active'), 'answer:etcd': answer }, { name });
  const well = '{"health":"true"}\nHTTP 200';

  test('has lost its quorum only if too few members answer', () => {
    expect(judge([member('cp1', NO_LEADER)])).toEqual([expect.stringMatching(/^etcd has lost its quorum.* cp2, cp3 /)]);
    expect(judge([member('cp1', NO_LEADER), member('cp2', well), member('cp3', well)])).toEqual([
      expect.stringMatching(/^cp1: etcd has no leader/),
    ]);
  });

  test('that all members tell of one alarm has it once', () => {
    const alarm = NO_LEADER.replace('RAFT NO LEADER', 'ALARM NOSPACE');
    expect(judge([member('cp1', alarm), member('cp2', alarm)])).toEqual([expect.stringContaining('its quota')]);
  });
});

test.each([
  ['/ 264212084 900000 1000 500', false],
  ['/var/log 51200 40000 - -', false],
  ['/var/lib/etcd 20480 0 1000 500', true],
  ['/ 264212084 71453124 1000 0', true],
])('the disk %s is full: %s', (line, isFull) => {
  expect(judge([host({ disks: `Mounted on\n${line}\n${line}` })])).toHaveLength(Number(isFull));
});

test("a clock is off against the others', and where they all agree this machine's is doubted", () => {
  const clocks = (...skews: number[]) => judge(skews.map((skew, index) => host({}, { name: `cp${index + 1}`, skew })));
  expect(clocks(0, 20)).toEqual([]);
  expect(clocks(0, -400)).toEqual([expect.stringMatching(/^cp2: the clock is 400 s behind/)]);
  expect(clocks(400, 401)).toEqual(["The hosts' clocks agree with each other, but are 400 s ahead of this machine's."]);
});

test("one host's diagnosis has the control plane's trouble only if its own may follow from that", () => {
  const broken = host({ 'unit:kube-apiserver': unit('inactive') });
  const proxy = (answer: string) =>
    host({ 'unit:kube-api-proxy': unit('active'), 'answer:kube-api-proxy': answer }, { name: 'w1' });
  expect(judge([broken, proxy('HTTP 200')], {}, 'w1')).toEqual([]);
  expect(judge([broken, proxy(REFUSED)], {}, 'w1')).toEqual([
    expect.stringMatching(/^cp1: kube-apiserver is not running/),
    expect.stringMatching(/^so w1: kube-api-proxy/),
  ]);
});

test('a Node follows from its host, and an add-on that lacks only a node from that Node', () => {
  const workload = object('apps/v1', 'DaemonSet', 'net', { status: { desiredNumberScheduled: 2, numberAvailable: 1 } });
  const objects = {
    nodes: [node('cp1', 'Unknown', 'Kubelet stopped posting node status.')],
    ailing: [{ workload, pods: [], logs: [] }],
  };
  expect(judge([host({ 'unit:kubelet': unit('inactive') })], objects)).toEqual([
    expect.stringMatching(/^cp1: kubelet is not running/),
    expect.stringMatching(/^so cp1: the Node is not Ready: Its kubelet does not report/),
    'so DaemonSet net has 1 of 2 pods available: It may need cp1, whose Node is not Ready.',
  ]);
});

describe('the archive', () => {
  test.each([
    ['kubelet[1]: E1229 1 "command failed" err="unknown flag: --bogus"', true],
    ['F1229 22:07:07.3 11 instance.go:232] Error creating leases', true],
    ['kubelet[1]: I1229 1 "Probe failed" probeType="Readiness" pod="a/b" output=<', false],
    ['kubelet[1]:         the second line of that output', false],
    ['kubelet[1]: the second line of an error', false],
    ['containerd[1]: time="1" level=error msg="StartContainer for \\"1\\" failed" error="exec: \\"hunter2\\""', false],
    ['I1229 1 flags.go:64] FLAG: --oidc-client-id="hunter2"', false],
  ])('has the line %s: %s', (line, kept) => {
    expect(isShareable(line)).toBe(kept);
  });

  test('hides a part of a known secret, and unknown ones by their shape', () => {
    const redactor = new Redactor();
    addWithParts(redactor, 'user=shop\npassword: "correct-horse"\n');
    expect(redactor.text('a correct-horse for the shop')).toBe('a [hidden] for the shop');
    expect(withoutShapes('http://ana:p@ss@proxy:1/ Bearer abcdef.0123 eyJhb.eyJz.c2ln ?token=abc&x=1')).toBe(
      'http://[hidden]@proxy:1/ Bearer [hidden] [hidden] ?token=[hidden]&x=1',
    );
  });
});
