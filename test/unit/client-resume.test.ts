import { expect, test } from '@jest/globals';
import { editsSince } from '../../client/resume.js';
import { hostsOf, specOf } from '../support/spec.js';

/** The run began in /old with `began`, and is resumed in /new with `now`. */
function resume(began: object, now: object, live: unknown = specOf(began).run, waive?: ['proof']) {
  const runs = {
    input: async () => ({ spec: specOf(began), directory: '/old' }),
    settings: async () => live ?? undefined,
  };
  const file = { spec: specOf(now), path: '/new/cluster.yaml' };
  return editsSince(runs as never, { runId: 'id', workflow: 'upgrade' } as never, file as never, waive);
}

const FORCE = { run: { drain: { force: true } } };
const token = (file: string) => ({ auth: { tokens: [{ user: 'ci', token: { file } }] } });

test('the same file in another checkout, without the waivers of the command line, has no edit', async () => {
  expect(await resume({ ...token('/old/a'), run: { waive: ['swap'] } }, token('/new/a'))).toEqual({
    edits: { taken: [], ignored: [] },
  });
});

test('run settings are taken, and every other edit is named', async () => {
  const now = {
    ...token('/new/b'),
    hosts: hostsOf(1, 2),
    ssh: { user: 'other' },
    backup: { keep: 2 },
    run: { ...FORCE.run, taskQueue: 'other' },
  };
  const { edits, run } = await resume({ ...token('/old/a'), run: { waive: ['swap'] } }, now, undefined, ['proof']);
  expect(edits.taken.sort()).toEqual(['run.drain.force', 'run.waive']);
  expect(edits.ignored.sort()).toEqual([
    'auth.tokens[ci].token.file',
    'backup.keep',
    'hosts[w2]',
    'run.taskQueue',
    'ssh.user',
  ]);
  expect(run).toMatchObject({ drain: { force: true }, waive: ['swap', 'proof'], taskQueue: undefined });
});

test("an earlier resume's edit can be taken back, even while no worker is up", async () => {
  expect((await resume({}, {}, specOf(FORCE).run)).edits.taken).toEqual(['run.drain.force']);
  expect((await resume({}, {}, null)).run).toEqual(specOf().run);
});

test('the worker of an older release is sent no settings, which it would refuse', async () => {
  expect(await resume({}, FORCE, 'fixed')).toEqual({ edits: { taken: [], ignored: ['run.drain.force'] } });
});
