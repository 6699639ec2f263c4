import { describe, expect, test } from '@jest/globals';
import { z } from 'zod';
import { directly } from '../../activities/direct.js';
import { drainFailure } from '../../activities/kube/nodes.js';
import { selectionOf, troublesOf, type Pod } from '../../activities/kube/pods.js';
import { CommitFailure, explained } from '../../activities/remote/explain.js';
import { failureOf } from '../../activities/remote/said.js';
import { clipped } from '../../activities/remote/withheld.js';
import { blame } from '../../cli/blame.js';
import { naming } from '../../client/text.js';
import { SlipwayError } from '../../schemas/failure.js';
import { load, MINIMAL } from '../fixtures/config/load.js';
import { outputOf } from '../support/observation.js';

const SECRET = 'hunter2';
const EXITED = 'kubelet.service: Main process exited, code=exited, status=1/FAILURE';
const REFUSAL = `E0102 03:04:05.678901     812 run.go:72] "command failed" err="--v: ${SECRET} is no number"`;

test("of a tool's words, only a listed reason is in the message", () => {
  const error = failureOf('cannot write', outputOf({}, [], `tee: ${SECRET}: no space left on device`));
  expect(error).toMatchObject({
    message: 'cannot write (No space left on device)',
    withheld: expect.stringContaining(SECRET),
  });
  expect(new SlipwayError('wrapped', { cause: error }).withheld).toBe(error.withheld);
});

test.each([
  ['JSON', () => JSON.parse(`${SECRET} `), 'SyntaxError'],
  ['a schema', () => z.strictObject({}).parse({ [SECRET]: 1 }), 'ZodError'],
  ['a thrown string', () => Promise.reject(SECRET), 'error'],
])('the error of %s, which quotes its input, is withheld whole', async (_, work, name) => {
  const error = (await directly(async () => work()).catch((thrown: unknown) => thrown)) as SlipwayError;
  expect(error.message).toMatch(new RegExp(`^Slipway met an unexpected ${name}.*\\n.*slipway logs FILE --plan$`));
  expect(`${error.stack} ${error.cause}`).not.toContain(SECRET);
  expect(error.withheld).toContain(SECRET);
});

describe("a daemon's log", () => {
  async function failure(fields: string, cause: string, ...log: string[]) {
    const file = await load(`${MINIMAL}${fields}\n`);
    const output = outputOf({}, [...log.map((line) => ['log', line]), ['fail', cause]]);
    const { message, withheld } = explained(new CommitFailure(cause, output, false), file.spec) as SlipwayError;
    return { message, withheld, blamed: blame(file, { step: 'kubelet', message }) };
  }

  test.each([
    ['before the exit', ['started', REFUSAL, EXITED, 'starting again']],
    ['after it', ['started', EXITED, REFUSAL, 'kubelet.service: Failed']],
    ['in a file', ['started', REFUSAL]],
  ])('gives its start-up error, %s, when only checked references are used', async (_, log) => {
    const tokens = 'auth: { tokens: [{ user: ci, token: { env: T } }] }';
    expect(await failure(tokens, 'kubelet exited 3 times in 7 s', ...log)).toMatchObject({
      message: `kubelet exited 3 times in 7 s\n  "command failed" err="--v: ${SECRET} is no number"`,
      withheld: log.join('\n'),
    });
  });

  test.each(['failed to verify flags', 'listener failed'])("gives the error of etcd's line: %s", async (what) => {
    const line = `{"level":"warn","ts":"1","caller":"a.go:1","msg":"${what}","error":"--a is too low"}`;
    expect((await failure('', 'etcd exited 3 times', line, EXITED)).message).toBe(
      'etcd exited 3 times\n  --a is too low',
    );
  });

  test.each([
    'kubelet: { config: { providerID: { env: V } } }',
    'groups: { db: { kubelet: { extraArgs: { a: { env: V } } } } }',
    'proxy: { http: { env: V } }',
    'etcd: { extraArgs: { a: [{ file: /v }] } }',
  ])('gives nothing with %s', async (fields) => {
    expect((await failure(fields, 'kubelet exited 3 times', REFUSAL, EXITED)).message).toBe('kubelet exited 3 times');
  });

  test('gives only the name of a flag that a reference sets, which leads to its line', async () => {
    const error = `Error: invalid argument "--${SECRET}" for "--v" flag`;
    expect(
      await failure('kubelet: { extraArgs: { v: { env: V } } }', 'kubelet does not take its flags', error),
    ).toEqual({
      message: 'kubelet does not take its flags\n  Its error names --v.',
      withheld: error,
      blamed: [expect.stringMatching(/:7 \(kubelet.extraArgs\)$/)],
    });
  });

  test.each([
    ['runs', 'kubelet is not healthy after 9 s', [REFUSAL]],
    [
      'was killed',
      'kubelet exited 3 times',
      [`Error: ${SECRET}`, EXITED.replace('exited, status=1', 'killed, status=9')],
    ],
    ["quoted a probe's output", 'kubelet exited 3 times', [` Error: ${SECRET}`, EXITED]],
    ['panicked', 'kubelet exited 3 times', [`panic: ${SECRET}`, EXITED]],
  ])('gives nothing of one that %s, and so may have read pods', async (_, cause, log) => {
    expect(await failure('', cause, ...log)).toMatchObject({ message: cause, withheld: log.join('\n') });
  });
});

describe('pods', () => {
  const metadata = { name: 'web-1', namespace: 'shop' };
  const crashed = {
    name: 'web',
    ready: false,
    restartCount: 2,
    state: { waiting: { reason: 'CrashLoopBackOff', message: SECRET } },
    lastState: { terminated: { exitCode: 1, reason: SECRET, message: SECRET } },
  };
  const waiting = (reason: string) => ({ ...crashed, lastState: {}, state: { waiting: { reason, message: SECRET } } });

  test.each<[Pod['status'], string]>([
    [
      { containerStatuses: [crashed] },
      'container web of pod shop/web-1 exited with status 1, 3 times (CrashLoopBackOff)',
    ],
    [
      { containerStatuses: [waiting('ErrImagePull')] },
      'container web of pod shop/web-1 has not started (ErrImagePull)',
    ],
    [
      {
        initContainerStatuses: [{ ...waiting(SECRET), name: 'init' }],
        containerStatuses: [waiting('PodInitializing')],
      },
      'container init of pod shop/web-1 has not started',
    ],
    [{ conditions: [{ reason: 'Unschedulable', message: SECRET }] }, 'pod shop/web-1 has not started (Unschedulable)'],
  ])('a status is told by names, numbers and known reasons: %#', (status, line) => {
    const healthy = { metadata, status: { containerStatuses: [{ name: 'web', ready: true, restartCount: 1 }] } };
    expect(troublesOf('web', [healthy, { metadata, status }], [])).toMatchObject([
      { line, said: expect.arrayContaining([SECRET]) },
    ]);
  });

  test('a workload with no pod is explained by the reasons of its own events', () => {
    const warning = (name: string, reason: string) => ({ involvedObject: { name }, reason, message: SECRET });
    const warnings = [warning('web-5d', 'FailedCreate'), warning('web', SECRET), warning('webhook', 'Unhealthy')];
    expect(troublesOf('web', [], warnings).map(({ line }) => line)).toEqual([
      'Kubernetes has warned of it (FailedCreate)',
    ]);
  });

  test('are selected by expressions too', () => {
    const matchExpressions = [
      { key: 'b', operator: 'NotIn', values: ['x', 'y'] },
      { key: 'c', operator: 'DoesNotExist' },
    ];
    const spec = { selector: { matchLabels: { a: '1' }, matchExpressions } };
    expect(selectionOf({ apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec })).toBe(
      '--selector=a=1,b notin (x,y),!c',
    );
  });
});

test("a drain names budgets, webhooks and options, and withholds the webhooks' words", () => {
  const budget = {
    reason: 'DisruptionBudget',
    message: 'The disruption budget web needs 2 healthy pods and has 1 currently',
  };
  const denial = `admission webhook "keep.test" denied the request: ${SECRET}`;
  const bare = 'cannot delete Pods that declare no controller (use --force to override): shop/d, shop/e';
  const output = outputOf({
    said: [denial, `cannot delete ${SECRET}`, bare].join('\n'),
    'eviction shop/a': JSON.stringify({ status: 'Failure', details: { causes: [budget] } }),
    'eviction shop/b': JSON.stringify({ status: 'Failure', message: denial }),
    'eviction shop/c': JSON.stringify({ status: 'Failure', details: { causes: [{ message: SECRET }] } }),
  });
  const { message, withheld } = drainFailure(output);
  expect(message.split('\n  ')).toEqual([
    'its pods did not all leave',
    'pod shop/a: The disruption budget web needs 2 healthy pods and has 1',
    'pod shop/b: the admission webhook keep.test does not let it go',
    'pod shop/c: the API server refuses to evict it',
    'no controller would replace shop/d, shop/e (use run.drain.force to override)',
  ]);
  expect(withheld).toContain(denial);
});

test('kept text is bounded, with its first and last lines whole', () => {
  const text = clipped(['first', 'x'.repeat(1e6), ...Array<string>(1e5).fill('filler'), 'last'].join('\n'));
  expect(text.length).toBeLessThan(33_000);
  expect(text).toMatch(/^first\nx+ \[…\] x+\nfiller[^]*\nlast$/);
});

test("the command has the file's path, as a shell takes it", () => {
  expect(naming('my $& cluster.yaml', 'see: slipway logs FILE --run 3')).toBe(
    "see: slipway logs 'my $& cluster.yaml' --run 3",
  );
});
