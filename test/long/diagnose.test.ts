// Breaks real clusters by hand, several things at a time, and holds the diagnosis against what was done.
import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { merge } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import { eventually, LONG, TestCluster } from '../support/cluster.js';
import { findings, finds, withFlag } from '../support/diagnosis.js';
import { kubectlWith, workload } from '../support/objects.js';

jest.setTimeout(LONG);

const SAVED = 'etc/default etc/kubernetes etc/containerd etc/cni';
const MANIFESTS = '/etc/kubernetes/manifests';

let cluster: TestCluster;
/** What ends the test's faults, once the hosts have their files back. */
const cures: [host: string, script: string][] = [];

async function build(hosts: number, controlPlanes: number, mode: string): Promise<void> {
  cluster = await TestCluster.up({ name: 'long-diagnose', hosts, controlPlanes });
  // A silent kubelet is noticed sooner.
  const controllerManager = { extraArgs: { 'node-monitor-grace-period': '25s' } };
  cluster.edit({ controlPlane: { mode, controllerManager } });
  await cluster.apply();
  await Promise.all(cluster.lab.hosts.map(({ name }) => cluster.sh(name, `tar -C / -cf /root/saved.tar ${SAVED}`)));
  expect(await findings(cluster)).toEqual([]);
}

async function harm(host: string, script: string, cure: string): Promise<void> {
  cures.push([host, cure]);
  await cluster.sh(host, script);
}

const badFlag = (host: string, unit: string, flag: string) =>
  harm(host, withFlag(unit, flag), `systemctl restart ${unit}`);
const stop = (host: string, unit: string) => harm(host, `systemctl stop ${unit}`, `systemctl start ${unit}`);
const restartAfter = (host: string, unit: string, script: string) =>
  harm(host, `${script}; systemctl restart ${unit} || true`, `systemctl restart ${unit}`);

const takePort = (host: string, unit: string, port: number) =>
  harm(
    host,
    `systemctl stop ${unit}; systemd-run --unit hog-${port} socat TCP-LISTEN:${port},fork,reuseaddr /dev/null
     until ss -Hltn | grep -q :${port}; do sleep 0.1; done; systemctl start ${unit}`,
    `systemctl stop hog-${port}; systemctl restart ${unit}`,
  );

/** A script that signs a certificate again, to have ended yesterday. */
async function expiring(name: string, authority: 'cluster' | 'etcd'): Promise<string> {
  const { cert, key } = JSON.parse(await cluster.sh('cp1', 'cat /var/lib/slipway/keys.json')).authorities[authority];
  return `cd /etc/kubernetes/ssl; openssl x509 -x509toreq -copy_extensions copy -in ${name}.crt -signkey ${name}.key |
    openssl x509 -req -copy_extensions copy -CA <(echo '${cert}') -CAkey <(echo '${key}') -days -1 -out /tmp/old.crt &&
    cat /tmp/old.crt >${name}.crt`;
}

// Old lines in the logs must not be taken for a present trouble.
afterEach(async () => {
  for (const host of new Set(cures.map(([name]) => name))) await cluster.sh(host, 'tar -C / -xmf /root/saved.tar');
  await Promise.all(cures.splice(0).map(([host, script]) => cluster.sh(host, script)));
  await finds(cluster);
});

describe('with systemd', () => {
  beforeAll(() => build(4, 3, 'systemd'));
  afterAll(() => cluster?.down());

  test('flags, ports, files and a stopped daemon', async () => {
    await Promise.all([
      badFlag('cp2', 'kube-scheduler', '--bogus=1'),
      takePort('cp2', 'kube-controller-manager', 10257),
      stop('cp2', 'kube-proxy'),
      badFlag('cp3', 'etcd', '--bogus=1'),
      restartAfter('cp3', 'kube-scheduler', 'rm /etc/kubernetes/scheduler.kubeconfig'),
      restartAfter('cp3', 'kube-proxy', 'rm /etc/default/kube-proxy'),
      takePort('w1', 'kube-api-proxy', 6445),
      takePort('w1', 'kubelet', 10250),
    ]);
    await finds(
      cluster,
      /^cp2: kube-scheduler keeps exiting .* know the flag --bogus\..*unknown flag/,
      /^cp2: kube-controller-manager keeps exiting .* Port 10257 is in use.*socat/,
      /^cp2: kube-proxy is not running: It did not fail.*Stopped/,
      /^cp3: etcd keeps exiting .* know the flag --bogus\./,
      /^cp3: kube-scheduler .* The file \S+scheduler.kubeconfig is missing/,
      /^cp3: kube-proxy .* in \/etc\/default is missing/,
      /^w1: kube-api-proxy .* Port 6445 is in use/,
      /^w1: kubelet .* Port 10250 is in use/,
    );
    expect((await findings(cluster, 'cp2')).filter((line) => /^(so )?w1/.test(line))).toEqual([]);
  });

  test('containerd, the pod network, an expired kubelet and a clock', async () => {
    // A lab host cannot set its clock, which is the machine's.
    const late = `printf '#!/bin/sh\\nexec /bin/date -d -10min "$@"\\n' >/usr/local/bin/date; chmod +x /usr/local/bin/date`;
    await Promise.all([
      harm('cp1', late, 'rm /usr/local/bin/date'),
      restartAfter('cp2', 'containerd', 'rm /etc/cni/net.d/*'),
      restartAfter('cp3', 'containerd', "echo '[[x' >>/etc/containerd/config.toml"),
      restartAfter('w1', 'kubelet', await expiring('kubelet', 'cluster')),
    ]);
    await finds(
      cluster,
      /^cp1: the clock is (59|60)\d s behind/,
      /^cp2: the Node is not Ready: It has no pod network.*cni plugin not initialized/,
      /^cp3: containerd .* cannot make sense of \/etc\/containerd\/config.toml/,
      /^so cp3: the Node is not Ready/,
      /^w1: kubelet.crt has expired/,
      /^w1: kubelet is locked out .* does not accept its certificate/,
    );
  });

  test('an alarm of etcd', async () => {
    await cluster.sh('cp2', withFlag('etcd', '--quota-backend-bytes=100000'));
    const found = await finds(cluster, /^etcd has raised an alarm: Its database has reached its quota.*NOSPACE/);
    expect(found.filter((line) => line.includes('alarm'))).toHaveLength(1);
    await cluster.sh('cp2', 'tar -C / -xmf /root/saved.tar; systemctl restart etcd');
    await eventually(
      'the alarm to go',
      async () => (await cluster.etcdctl('alarm disarm'), !(await cluster.etcdctl('alarm list'))),
    );
  });

  test('a full disk and a host that is off cost the quorum', async () => {
    const fill = `systemctl stop etcd; cp -a /var/lib/etcd /root/etcd; mount -t tmpfs -o size=40m,mode=700 tmpfs /var/lib/etcd
      cp -a --sparse=always /root/etcd/. /var/lib/etcd; cat /dev/zero >/var/lib/etcd/filler; systemctl start etcd`;
    await cluster.lab.stop('cp3');
    await harm('cp2', fill, 'systemctl stop etcd; umount /var/lib/etcd; systemctl start etcd');
    await finds(
      cluster,
      /^cp3: the host cannot be read: .*cannot connect/,
      /^cp2: the disk at \/var\/lib\/etcd is full/,
      /^cp2: etcd .* disk that it writes to is full.*no space left/,
      /^etcd has lost its quorum: It needs 2 of its 3 members, and those on cp2.* cp3 do not/,
      /^so cp1: kube-apiserver .* cannot use etcd/,
      /^so w1: kube-api-proxy .* no answer from an API server/,
      /^so Nodes and add-ons were not checked/,
    ).finally(async () => {
      const ofWorker = await findings(cluster, 'w1');
      await cluster.lab.start('cp3');
      expect(ofWorker).toContainEqual(expect.stringMatching(/^cp2: the disk/));
    });
  });
});

describe('with static pods', () => {
  beforeAll(() => build(2, 1, 'static-pods'));
  afterAll(() => cluster?.down());

  const edit = (name: string, script: string) =>
    harm('cp1', `sed -i '${script}' ${MANIFESTS}/${name}.manifest`, 'true');

  test('add-ons that cannot pull, start or be placed', async () => {
    const withPod = (name: string, spec: object, container = {}) =>
      merge(workload('Deployment', name, {}, container), { spec: { template: { spec } } }) as KubeObject;
    const volumeMounts = [{ name: 'v', mountPath: '/v' }];
    cures.push(['cp1', 'kubectl delete -n kube-system deployments pull big config mount account unready']);
    await kubectlWith(
      cluster,
      'create -n kube-system',
      withPod('pull', {}, { image: '127.0.0.1:1/none:1', imagePullPolicy: 'Always' }),
      withPod('big', {}, { resources: { requests: { cpu: 500 } } }),
      withPod('config', {}, { envFrom: [{ secretRef: { name: 'gone' } }] }),
      withPod('mount', { volumes: [{ name: 'v', configMap: { name: 'gone' } }] }, { volumeMounts }),
      withPod('account', { serviceAccountName: 'gone' }),
      withPod('unready', {}, { readinessProbe: { exec: { command: ['false'] }, timeoutSeconds: 9 } }),
    );
    const found = await finds(
      cluster,
      /system\/pull .* image cannot be pulled.*connection refused/,
      /system\/big .* enough cpu left/,
      /system\/config .* needs the secret "gone"/,
      /system\/mount .* needs the configmap "gone"/,
      /system\/account has 0 of 1 .* needs the serviceaccount "gone"/,
      /system\/unready .* fails its readiness probe/,
    );
    expect(found).toHaveLength(6);
  });

  test('a bad flag, a missing manifest, and an API server that does not authorize nodes', async () => {
    await edit('kube-scheduler', String.raw`s/^\( *\)args:/&\n\1  - --bogus=1/`);
    await harm('cp1', `rm ${MANIFESTS}/kube-controller-manager.manifest`, 'true');
    await edit('kube-apiserver', 's/authorization-mode=[A-Za-z,]*/authorization-mode=RBAC/');
    await finds(
      cluster,
      /^cp1: kube-scheduler .* know the flag --bogus\./,
      /^cp1: kube-controller-manager is not running: Its manifest is missing/,
      /^w1: kubelet is locked out .* does not let it read its own Node.*is forbidden/,
    );
  });

  test('a missing file and a missing image', async () => {
    await harm('cp1', 'rm /etc/kubernetes/scheduler.kubeconfig', 'true');
    await edit('kube-scheduler', 's/--v=./--v=1/; s/^  annotations:/&\\n    again: "1"/');
    await edit('kube-controller-manager', 's,image: .*,image: 127.0.0.1:1/none:1,');
    await finds(
      cluster,
      /^cp1: kube-scheduler .* The file \S+scheduler.kubeconfig is missing/,
      /^cp1: kube-controller-manager .* image cannot be pulled/,
    );
  });

  test('a certificate with which the API server no longer gets into etcd', async () => {
    const restart = 'systemctl restart etcd; pkill -KILL -x kube-apiserver || true';
    // A new kubelet forgets how often each pod has exited, for which it would make them wait for minutes.
    const cure = `${restart}; systemctl restart kubelet`;
    await harm('cp1', `${await expiring('apiserver-etcd-client', 'etcd')}; ${restart}`, cure);
    await finds(
      cluster,
      /^cp1: apiserver-etcd-client.crt has expired.*certificate has expired/,
      /cp1: kube-apiserver /,
    );
  });
});
