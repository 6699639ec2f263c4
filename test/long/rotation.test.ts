// Every key of a cluster in use is replaced, with faults on the way.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { createBundle } from '../../activities/pki/index.js';
import { glibc } from '../../lab/artifacts.js';
import { writeImage } from '../../lab/image.js';
import { architecture } from '../../lab/machine.js';
import { hostDirectory } from '../../lab/state.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { type Command, eventually, LONG, TestCluster } from '../support/cluster.js';
import { asUser, DOORS, doorsOpenTo, expectNothingOf, filesWith, keysOn, storedUnder } from '../support/keys.js';
import { deployWeb, listOf, probeApi, probeService } from '../support/workload.js';

jest.setTimeout(2 * LONG);

let cluster: TestCluster;
let old: KeyBundle;

const password = async () => atob(await cluster.kubectl('get secret password -o jsonpath={.data.text}'));
const secret = (name: string, more = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  stringData: { text: 'hunter2' },
  ...more,
});

async function backUp(): Promise<string> {
  return (await cluster.json('backup', '--no-encrypt', '--to', cluster.directory)).archive!.path;
}

describe('on three control planes and two worker nodes', () => {
  const NAME = 'long-rotation';
  const archives: Record<string, string> = {};
  let stopServiceProbe: Awaited<ReturnType<typeof probeService>>;
  let client: string;

  /** A program on client-go that read its CA when it started, and that no controller would replace. */
  async function startClient(): Promise<string> {
    const [image, archive] = ['slipway.test/client:1', join(cluster.directory, 'client.tar')];
    const kubectl = join(cluster.lab.artifacts, 'kubernetes/v1.34.3', architecture(), 'kubectl');
    const entrypoint = ['/kubectl', 'proxy', '--address=0.0.0.0', '--accept-hosts=.*'];
    await writeImage(archive, { tags: [image], entrypoint, programs: { ...(await glibc()), '/kubectl': kubectl } });
    cpSync(archive, join(hostDirectory(NAME, 'w1'), 'rootfs/client.tar'));
    await cluster.sh('w1', 'ctr -n k8s.io images import /client.tar');
    await cluster.kubectl(`run client --image ${image} --overrides '{"spec":{"nodeName":"w1"}}'`);
    await cluster.kubectl('wait --for condition=Ready pod/client --timeout 120s');
    return `curl -sSf -m 10 -o /dev/null http://${await cluster.kubectl('get pod client -o jsonpath={.status.podIP}')}:8001/api`;
  }

  /** Kills the Temporal worker halfway through the phase, and counts the API's writes until the command ends. */
  async function throughPhase(args: string[], answer?: (command: Command) => Promise<void>): Promise<string> {
    const stopApiProbe = await probeApi(cluster);
    const command = cluster.start('rotate', ...args);
    await answer?.(command);
    await command.says(/cp2: control-plane running/);
    process.kill((await cluster.engine()).workers[NAME]!, 'SIGKILL');
    const { code, output } = await command.ended;
    const { tries, failures } = await stopApiProbe();
    process.stderr.write(`rotate ${args.join(' ')}: ${tries} writes\n`);
    expect({ code, failures, output }).toMatchObject({ code: 0, failures: [] });
    await cluster.sh('w1', client);
    return output;
  }

  beforeAll(async () => {
    cluster = await TestCluster.up({ name: NAME, hosts: 5, controlPlanes: 3 });
    await cluster.apply();
    old = await keysOn(cluster);
    const annotations = { 'kubernetes.io/service-account.name': 'default' };
    const webhook = {
      ...{ name: 'own.slipway.test', admissionReviewVersions: ['v1'], sideEffects: 'None' },
      clientConfig: { url: 'https://127.0.0.1:1', caBundle: btoa(old.authorities.cluster.cert) },
    };
    await cluster.kubectl(
      'create -f -',
      listOf(
        secret('password', { immutable: true }),
        ...Array.from({ length: 250 }, (_, index) => secret(`many-${index}`)),
        { ...secret('legacy'), metadata: { name: 'legacy', annotations }, type: 'kubernetes.io/service-account-token' },
        {
          apiVersion: 'admissionregistration.k8s.io/v1',
          kind: 'ValidatingWebhookConfiguration',
          metadata: { name: 'own' },
          webhooks: [webhook],
        },
      ),
    );
    await deployWeb(cluster, 2);
    client = await startClient();
    stopServiceProbe = await probeService(cluster, 'w1');
  }, LONG);
  afterAll(() => cluster?.down(), LONG);

  test('both generations come to be trusted, and it rests there', async () => {
    await throughPhase(['--yes', '--until', 'trust']);
    const { alsoTrusted: [next] = [] } = await keysOn(cluster);
    expect(await doorsOpenTo(cluster, { ...old, ...next })).toHaveLength(DOORS);
    expect([await storedUnder(cluster), await cluster.planned()]).toEqual([['key1'], []]);
    expect((await cluster.run('status')).output).toContain('is in its phase trust');
    archives.trust = await backUp();
  });

  test('the new keys come into use, and every Secret is rewritten', async () => {
    await throughPhase(['--yes', '--until', 'use']);
    expect(await doorsOpenTo(cluster, old)).toHaveLength(DOORS);
    expect([await storedUnder(cluster), await cluster.planned()]).toEqual([['key2'], []]);
    archives.use = await backUp();
  });

  test('a host that is down blocks the drop, even where a run may leave one out', async () => {
    await cluster.sh('w2', 'systemctl stop ssh; pkill sshd');
    const back = cluster.edit({ run: { maxFailedHosts: 1, readyTimeoutSeconds: 5 } });
    const { code, output } = await cluster.run('rotate', '--yes').finally(back);
    await cluster.sh('w2', 'systemctl start ssh');
    expect({ code, output }).toMatchObject({ code: 1, output: expect.stringContaining('needs every host') });
    expect((await keysOn(cluster)).alsoTrusted).toHaveLength(1);
  });

  test('the drop offers to restart pods, lists what depends on the old keys, and leaves nothing of them', async () => {
    const pods = () => cluster.kubectl('get pods -l app=web -o name');
    const before = await pods();
    await throughPhase([], async (command) => {
      const [, restart] = await command.says(/--gate (restart-pods\S+)\n/);
      expect(command.output).toMatch(/default\/web-/);
      await cluster.json('approve', '--gate', restart!);
      const [, drop] = await command.says(/--gate (drop-keys\S+)\n/);
      for (const line of [
        'default/client',
        'the Secret default/legacy',
        'ValidatingWebhookConfiguration own',
        'the kubeconfig ',
      ])
        expect(command.output).toContain(line);
      await cluster.json('approve', '--gate', drop!);
    });
    const { tries, failures } = await stopServiceProbe();
    process.stderr.write(`${tries} requests to the Service\n`);
    expect(failures).toEqual([]);
    expect((await pods()).split('\n').filter((name) => before.includes(name))).toEqual([]);
    expect(await cluster.kubectl('get pod client -o jsonpath={..restartCount}')).toBe('0');
    await expectNothingOf(cluster, old, 'key2');
    expect(await cluster.sh('cp2', 'grep -ac secretbox:v1:key1 /var/lib/etcd/member/snap/db || true')).toBe('0');
    expect([await password(), await cluster.planned(), (await cluster.run('audit')).code]).toEqual(['hunter2', [], 0]);
    archives.drop = await backUp();
  });

  test.each([
    ['trust', true, 'key1'],
    ['use', false, 'key2'],
    ['drop', false, 'key2'],
  ])('the backup from %s restores', async (phase, bringsOldKeys, key) => {
    const { warnings, proof } = await cluster.json('restore', '--yes', '--from', archives[phase]!);
    expect(warnings.some((each) => each.includes('brought back keys'))).toBe(bringsOldKeys);
    expect([await password(), await storedUnder(cluster), proof?.broken]).toEqual(['hunter2', [key], []]);
    expect(await cluster.planned()).toEqual([]);
  });
});

describe('on one host with static pods, and an upgrade behind it', () => {
  const own = (name: string, pair: { cert: string; key: string }) => ({
    pki: { ca: { cert: cluster.write(`${name}.crt`, pair.cert), key: cluster.write(`${name}.key`, pair.key) } },
  });

  beforeAll(async () => {
    cluster = await TestCluster.up({ name: 'long-rotation', hosts: 1, kubernetes: '1.33.4', upgrades: true });
    cluster.edit({
      controlPlane: { mode: 'static-pods' },
      ...own('first', (await createBundle('', 'first')).authorities.cluster),
    });
    await cluster.apply();
    await cluster.kubectl('create -f -', listOf(secret('password')));
    cluster.edit({ kubernetes: { version: '1.34.3' } });
    await cluster.json('upgrade', '--yes');
    old = await keysOn(cluster);
  }, LONG);
  afterAll(() => cluster?.down(), LONG);

  test('an abort goes back from the new encryption key, with what was written under it', async () => {
    await cluster.json('rotate', '--yes', '--keys', 'encryption', '--until', 'use');
    await cluster.kubectl('create -f -', listOf(secret('later')));
    expect(await storedUnder(cluster)).toEqual(['key2']);
    await cluster.json('rotate', '--yes', '--abort');
    expect([await storedUnder(cluster), await cluster.kubectl('get secret later -o name')]).toEqual([
      ['key1'],
      'secret/later',
    ]);
    expect(await keysOn(cluster)).toMatchObject({ authorities: old.authorities, encryptionKey: old.encryptionKey });
  });

  test("the user's next CA takes the place of the first, and a host joins halfway", async () => {
    expect((await cluster.run('rotate', '--yes')).output).toContain('pki.ca is the present CA');
    cluster.edit(own('second', (await createBundle('', 'second')).authorities.cluster));
    expect((await cluster.run('apply', '--yes')).output).toContain('run slipway rotate');
    await cluster.json('rotate', '--yes', '--until', 'trust');
    await cluster.lab.addHost('w1');
    cluster.edit({ hosts: cluster.hosts({ cp1: {}, w1: {} }) });
    await cluster.apply();
    await cluster.json('rotate', '--yes');
    expect(await cluster.sh('w1', 'cat /etc/kubernetes/ssl/ca-kubernetes.crt')).toBe(
      readFileSync(join(cluster.directory, 'second.crt'), 'utf8').trim(),
    );
    await expectNothingOf(cluster, old, 'key3');
    expect((await cluster.run('audit')).code).toBe(0);
  });

  test('a restore does not bring a revoked kubeconfig back', async () => {
    const { kubeconfig } = await cluster.json<{ kubeconfig: string }>('kubeconfig', '--user', 'ana', '--role', 'view');
    const archive = await backUp();
    await cluster.json('kubeconfig', '--revoke', 'ana');
    await cluster.json('restore', '--yes', '--from', archive);
    expect(await asUser(cluster, kubeconfig, 'get pods')).toContain('Forbidden');
  });

  test('the snapshot from before the upgrade restores whole, and says that it brings the old keys back', async () => {
    cluster.edit({ kubernetes: { version: '1.33.4' } });
    const { code, output } = await cluster.run('restore', '--yes', '--before-upgrade');
    expect({ code, output }).toMatchObject({ code: 0, output: expect.stringContaining('brought back keys') });
    expect(await eventually('the Secret', password)).toBe('hunter2');
    expect(await filesWith(cluster, 'cp1', old)).toContain('keys.json');
  });
});
