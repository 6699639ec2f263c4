// test/long/diagnose.test.ts has the other faults, and static pods.
import { existsSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { LONG, TestCluster } from '../support/cluster.js';
import { finds, textOfArchive, withFlag } from '../support/diagnosis.js';
import { kubectlWith, secret, workload } from '../support/objects.js';

jest.setTimeout(LONG);

const CANARIES = {
  token: 'qtokenk38vz61xw',
  proxy: 'qproxyr72md94hb',
  flag: 'qflagw15tc83ne',
  data: 'qdatah47sx29fj',
  login: 'qloginb63py50ku',
};
/** What a pod makes of the Secret, which no search for the Secret would find. */
const DERIVED = CANARIES.data.toUpperCase();

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'long-diagnose-archive', hosts: 1 });
  cluster.env.LABELS = `zone=a,key=${CANARIES.flag}`;
  cluster.edit({
    auth: { tokens: [{ user: 'ana', token: cluster.write('token', CANARIES.token) }] },
    proxy: { http: cluster.write('proxy', `http://ana:${CANARIES.proxy}@127.0.0.1:1`) },
    kubelet: { extraArgs: { 'node-labels': { env: 'LABELS' } } },
  });
});
afterAll(() => cluster?.down());

async function archive(): Promise<{ text: string; output: string }> {
  const path = join(cluster.directory, 'support.tar.gz');
  const { code, output } = await cluster.run('diagnose', '--out', path);
  expect([code, statSync(path).mode & 0o777]).toEqual([0, 0o600]);
  return { text: textOfArchive(path), output };
}

test('a bare host is called that, and nothing is written there or in Temporal', async () => {
  expect((await cluster.run('diagnose')).stdout).toContain('cp1: the host is not in this cluster');
  expect(await cluster.sh('cp1', 'ls -d /var/lib/slipway /run/slipway || true')).toBe('');
  expect(existsSync(cluster.stateDir)).toBe(false);
  expect(await cluster.run('diagnose', 'cp9')).toMatchObject({ code: 2, output: expect.stringContaining('cp9') });
});

test('the archive does not take the place of a link', async () => {
  const link = join(cluster.directory, 'link');
  symlinkSync(cluster.file, link);
  expect(await cluster.run('diagnose', '--out', link)).toMatchObject({
    code: 2,
    output: expect.stringContaining('not a plain file'),
  });
});

test('on a healthy cluster it finds nothing', async () => {
  await cluster.apply();
  expect((await cluster.run('diagnose')).output).toBe(
    'Found nothing wrong in long-diagnose-archive, having read 1 host, 1 Node and 1 add-on workload.\n',
  );
});

test('it shows why a pod and a daemon fail, and its archive has none of the secrets that they quote', async () => {
  const env = [{ name: 'S', valueFrom: { secretKeyRef: { name: 'db', key: 'settings' } } }];
  const shout = ['sh', '-c', 'echo $S | tr a-z A-Z | tee /dev/termination-log; exit 3'];
  await kubectlWith(
    cluster,
    'create -n kube-system',
    secret('db', { settings: `password: ${CANARIES.data}` }),
    workload('Deployment', 'crash', {}, { env, command: shout }),
    workload('Deployment', 'typo', {}, { env, command: ['$(S)'] }),
  );
  await finds(
    cluster,
    new RegExp(`crash has a pod .* exits with status 3.*${DERIVED}`),
    /typo has a pod .* command cannot be started/,
  );

  const keys = JSON.parse(await cluster.sh('cp1', 'cat /var/lib/slipway/keys.json'));
  const quoted = [CANARIES.token, CANARIES.proxy, CANARIES.flag, CANARIES.data, keys.encryptionKey];
  await cluster.sh('cp1', withFlag('kube-proxy', `--v=${quoted.join()},https://bob:${CANARIES.login}@mirror`));
  await finds(cluster, /^cp1: kube-proxy .* It refuses the value of --v\..*invalid argument/);
  const journal = await cluster.sh('cp1', 'journalctl --all --no-pager');
  for (const each of [...quoted, CANARIES.login]) expect(journal).toContain(each);

  const { text } = await archive();
  expect(text).toMatch(/Z kube-proxy\[\d+\]: .*invalid argument .*\[hidden\]/);
  expect(text).toContain('Its container exits with status 3.');
  const adminKey = await cluster.sh('cp1', 'sed -n 2p /etc/kubernetes/ssl/admin.key');
  for (const each of [...quoted, CANARIES.login, DERIVED, keys.digestKey, adminKey]) expect(text).not.toContain(each);
});

test("without a reference's value the archive has no logs", async () => {
  const { LABELS } = cluster.env;
  delete cluster.env.LABELS;
  const { text, output } = await archive().finally(() => (cluster.env.LABELS = LABELS));
  expect(output).toContain('The archive has no logs, since they cannot be searched for the value of env:LABELS.');
  expect(text).toContain('It refuses the value of --v.');
  expect(text).not.toContain(CANARIES.flag);
});

test("with the API server down it still tells why, and the kubelet's words about pods stay out", async () => {
  await cluster.sh('cp1', 'systemctl stop kube-proxy; rm /etc/kubernetes/ssl/service-account.key');
  await cluster.sh('cp1', 'systemctl kill --signal KILL kube-apiserver');
  await finds(
    cluster,
    /^cp1: kube-apiserver .* The file \S+service-account.key is missing\..*no such file/,
    /^cp1: kube-proxy is not running: It did not fail/,
    /^so Nodes and add-ons were not checked/,
  );
  const { text, output } = await archive();
  expect(output).toContain("The archive was not searched for the values of Kubernetes' Secrets");
  expect(await cluster.sh('cp1', 'journalctl --all --no-pager --unit kubelet')).toContain(CANARIES.data);
  // Only the flag that this test gave kube-proxy has it, as no real daemon's would.
  expect(text.split('\n').filter((line) => line.includes(CANARIES.data) && !line.includes('--v'))).toEqual([]);
});
