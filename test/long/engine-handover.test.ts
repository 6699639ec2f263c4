import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { once } from 'node:events';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { Command, eventually, LONG, TestCluster } from '../support/cluster.js';
import { approveToTheEnd, buildRelease, RELEASES } from '../support/release.js';

let cluster: TestCluster;
afterAll(() => cluster?.down());

test(
  "the first command closes the first release's open engine, whose run goes on in the environment that it had",
  async () => {
    const release = join(await buildRelease(RELEASES[0]!), 'dist/cli/main.js');
    cluster = await TestCluster.up({ name: 'engine-handover', hosts: 1 });
    cluster.edit({ auth: { tokens: [{ user: 'ci', token: { env: 'TOKEN' } }] }, run: { approveBefore: ['files'] } });
    const apply = new Command(['apply', cluster.file, '--yes'], { ...cluster.env, TOKEN: 'token-5e1f0a77' }, release);
    const [, gate] = await apply.says(/slipway approve .*--gate (\S+)\n/);
    const before = await cluster.engine();
    const open = { host: '127.0.0.1', port: Number(before.address!.split(':')[1]) };
    const probe = connect(open);
    await once(probe, 'connect');
    probe.destroy();
    apply.child.kill('SIGINT');
    await apply.ended;

    // This command needs no worker and lacks the variable.
    expect((await cluster.run('status')).output).toContain('files');
    expect((await cluster.engine()).address).toBeUndefined();
    await expect(once(connect(open), 'connect')).rejects.toThrow('ECONNREFUSED');
    const worker = await eventually('a worker', async () => (await cluster.engine()).workers['engine-handover']);
    expect(readFileSync(`/proc/${worker}/cmdline`, 'utf8')).toContain(process.cwd());
    const refused = await new Command(['watch', cluster.file], cluster.env, release).ended;
    expect(refused.output).toContain('A later Slipway runs the engine now');

    expect(await approveToTheEnd(cluster, gate!)).toMatchObject({ code: 0 });
    expect(await cluster.sh('cp1', 'grep -rl token-5e1f0a77 /etc/kubernetes /srv/kubernetes || true')).not.toBe('');
  },
  LONG,
);
