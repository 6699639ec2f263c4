// Who can get into a cluster: the benchmark, people's kubeconfigs, and a rotation of every key.
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import type { Audit } from '../../activities/inspect/audit.js';
import { eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import { asUser, DOORS, doorsOpenTo, expectNothingOf, filesWith, keysOn } from '../support/keys.js';

jest.setTimeout(LONG);

let cluster: TestCluster;

const issued = (...args: string[]) => cluster.json<{ id: string; kubeconfig: string }>('kubeconfig', ...args);

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-keys', hosts: 1, provesLater: true });
  await cluster.apply();
  await cluster.kubectl('create secret generic password --from-literal text=hunter2');
}, LONG);
afterAll(() => cluster?.down(), LONG);

describe('audit', () => {
  async function failing(): Promise<[number | null, string[]]> {
    const { code, stdout } = await cluster.run('audit', '--json');
    return [code, (JSON.parse(stdout) as Audit).controls.flatMap(({ id, result }) => (result === 'pass' ? [] : id))];
  }

  test('passes all 65 controls on a new cluster, whose etcd is not root and whose log has no Secret', async () => {
    expect((await cluster.run('audit')).output).toContain('passes 65 of the 65');
    expect(await failing()).toEqual([0, []]);
    expect(await cluster.sh('cp1', 'ps -o user= -C etcd')).toBe('etcd');
    const log = await cluster.sh('cp1', 'grep -F \'"name":"password"\' /var/log/kubernetes/audit.log');
    expect(log).not.toContain(btoa('hunter2'));
  });

  test('fails the controls that somebody has broken by hand', async () => {
    const flags = '/etc/default/kube-scheduler';
    await cluster.sh(
      'cp1',
      `chmod 644 /etc/kubernetes/kubelet.yaml; chown ops /etc/kubernetes/ssl/admin.crt; chmod 755 /var/lib/etcd
      sed -i s/profiling=false/profiling=true/ ${flags}; systemctl restart kube-scheduler; sed -i s/profiling=true/profiling=false/ ${flags}`,
    );
    expect(await failing()).toEqual([3, ['1.1.11', '1.1.19', '1.4.1', '4.1.9']]);
    await cluster.json('drift', '--repair');
    expect(await failing()).toEqual([0, []]);
  });
});

describe('a kubeconfig', () => {
  test.each([
    [['--user', 'ana'], 'Say what ana may do'],
    [['--user', 'ana', '--role', 'viewer'], 'there is no role viewer'],
    [['--user', 'ana', '--role', 'view', '--namespace', 'none'], 'there is no namespace none'],
    [['--revoke', 'nobody'], 'No kubeconfig has the ID or the user nobody'],
  ])('is refused for %j', async (args, message) => {
    expect(await cluster.run('kubeconfig', ...args)).toMatchObject({
      stdout: '',
      output: expect.stringContaining(message),
    });
  });

  test('has the rights that were asked for, is listed, and loses them when it is revoked', async () => {
    await cluster.kubectl('create clusterrolebinding readers --clusterrole view --group readers');
    const editor = await issued('--user', 'ana', '--role', 'edit', '--namespace', 'default', '--by', 'ben');
    const [reader, own] = [await issued('--user', 'ana', '--group', 'readers'), await issued()];
    const may = async ({ kubeconfig }: typeof own) => {
      const asked = [
        'get configmaps -n default',
        'get configmaps -n kube-system',
        'create configmap a --dry-run=server',
      ];
      const said = await Promise.all(asked.map((args) => asUser(cluster, kubeconfig, args)));
      return said.map((each) => !/forbidden|cannot/i.test(each));
    };
    expect([await may(editor), await may(reader)]).toEqual([
      [true, false, true],
      [true, true, false],
    ]);
    expect(await asUser(cluster, reader.kubeconfig, 'auth whoami')).toMatch(/Username +ana\nGroups +\[readers/);
    expect((await cluster.run('kubeconfig', '--list')).output).toMatch(
      new RegExp(`${editor.id} +ana +edit in default +ben .* valid`),
    );

    await cluster.json('kubeconfig', '--revoke', 'ana');
    expect([...(await may(editor)), ...(await may(reader))]).not.toContain(true);
    expect(await may(own)).toEqual([true, true, true]);
    await cluster.json('kubeconfig', '--revoke', own.id);
    expect(await may(own)).not.toContain(true);
  });

  test("is not called revoked where somebody has bound its user's name", async () => {
    await issued('--user', 'cleo', '--role', 'view');
    await cluster.kubectl('create rolebinding by-name --clusterrole admin --user cleo');
    expect(await cluster.run('kubeconfig', '--revoke', 'cleo')).toMatchObject({
      code: 1,
      output: expect.stringContaining('RoleBinding default/by-name'),
    });
  });
});

inLongRuns(() => {
  test('a rotation waits while a kubeconfig depends on the old keys, and then leaves nothing of them', async () => {
    const [old, login] = [await keysOn(cluster), await issued('--user', 'dana', '--role', 'view')];
    expect(await doorsOpenTo(cluster, old)).toHaveLength(DOORS);
    expect(await filesWith(cluster, 'cp1', old)).toContain('/etc/kubernetes/encryption.yaml');

    const rotation = cluster.start('rotate', '--yes');
    const [, gate] = await rotation.says(/--gate (drop-keys\S+)\n/);
    expect(rotation.output).toContain(`the kubeconfig ${login.id} of dana`);
    expect(await asUser(cluster, login.kubeconfig, 'get configmaps')).toContain('kube-root-ca.crt');
    await cluster.json('approve', '--gate', gate!);
    expect(await rotation.ended).toMatchObject({ code: 0 });

    await expectNothingOf(cluster, old, 'key2');
    expect(await asUser(cluster, login.kubeconfig, 'get configmaps')).toMatch(/logged in|Unauthorized|credentials/);
    expect(atob(await cluster.kubectl('get secret password -o jsonpath={.data.text}'))).toBe('hunter2');
    expect(await cluster.planned()).toEqual([]);
    expect((await cluster.run('rollback', '--yes')).output).toContain('nothing is rolled back across a rotation');
    await eventually('the proof', () => cluster.json('status', '--prove', '--exit-code'), 30);
  });
});
