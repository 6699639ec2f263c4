// What a thief with a copy of a control plane's disk has, and can do with it.
import { createPrivateKey, createPublicKey, createHash, sign } from 'node:crypto';
import { expect } from '@jest/globals';
import { issue } from '../../activities/pki/index.js';
import type { Authority, KeyBundle } from '../../schemas/stored/keys.js';
import type { TestCluster } from './cluster.js';

export async function keysOn(cluster: TestCluster, host = cluster.controlPlane): Promise<KeyBundle> {
  return JSON.parse(await cluster.sh(host, 'cat /var/lib/slipway/keys.json'));
}

/** An administrator's token, as the API server would sign it. */
async function forgedToken(cluster: TestCluster, { serviceAccount }: KeyBundle): Promise<string> {
  const real = await cluster.kubectl('create token -n kube-system generic-garbage-collector');
  const der = createPublicKey(serviceAccount.publicKey).export({ type: 'spki', format: 'der' });
  const header = { alg: 'RS256', kid: createHash('sha256').update(der).digest('base64url') };
  const text = `${Buffer.from(JSON.stringify(header)).toString('base64url')}.${real.split('.')[1]}`;
  return `${text}.${sign('sha256', Buffer.from(text), createPrivateKey(serviceAccount.key)).toString('base64url')}`;
}

/** Which doors open to certificates and a token that are made from these keys. */
export async function doorsOpenTo(cluster: TestCluster, keys: KeyBundle): Promise<string[]> {
  const pair = async (signer: Authority, commonName: string) => {
    const { cert, key } = await issue(
      { signer, commonName, organizations: ['system:masters'], usages: ['client'], names: [] },
      keys,
    );
    return cert + key;
  };
  const [admin, etcd, proxy] = await Promise.all([
    pair('cluster', 'thief'),
    pair('etcd', 'thief'),
    pair('front-proxy', 'front-proxy-client'),
  ]);
  const AS_ADMIN = "-H 'X-Remote-User: thief' -H 'X-Remote-Group: system:masters'";
  // The controller manager knows its callers as an aggregated API server does, by what the API servers publish.
  const doors: [string, string, string][] = [
    ['API server', admin, '--cert $pem https://127.0.0.1:6443/api/v1/secrets'],
    [
      'API server, by a token',
      `Authorization: Bearer ${await forgedToken(cluster, keys)}`,
      '-H @$pem https://127.0.0.1:6443/api/v1/secrets',
    ],
    ['API server, as its proxy', proxy, `--cert $pem ${AS_ADMIN} https://127.0.0.1:6443/api/v1/secrets`],
    ['etcd', etcd, '--cert $pem https://127.0.0.1:2379/version'],
    ['kubelet', admin, '--cert $pem https://127.0.0.1:10250/pods'],
    ['aggregated API', admin, '--cert $pem https://127.0.0.1:10257/metrics'],
    ['aggregated API, as its proxy', proxy, `--cert $pem ${AS_ADMIN} https://127.0.0.1:10257/metrics`],
  ];
  const open: string[] = [];
  for (const [name, secret, words] of doors) {
    const script = `pem=$(mktemp -p /dev/shm); cat >$pem; curl -ksf -o /dev/null ${words}; status=$?; rm $pem; exit $status`;
    if ((await cluster.lab.exec(cluster.controlPlane, script, { stdin: secret })).code === 0) open.push(name);
  }
  return open;
}

export const DOORS = 7;

/** The files of a host that have any of these keys. */
export async function filesWith(cluster: TestCluster, host: string, keys: KeyBundle): Promise<string> {
  const pems = [...Object.values(keys.authorities), keys.serviceAccount].map(({ key }) => key.split('\n')[2]);
  const patterns = [...pems, keys.encryptionKey].join('\n');
  return cluster.sh(
    host,
    'grep -rlsFf - -D skip /etc /srv/kubernetes /var/lib/slipway* /var/log /run /root /tmp || true',
    patterns,
  );
}

/** The names of the keys under which etcd has Secrets now. */
export async function storedUnder(cluster: TestCluster): Promise<string[]> {
  const names = await cluster.etcdctl(
    "get /registry/secrets/ --prefix | grep -aoE '^k8s:enc:secretbox:v1:key[0-9]+' | sort -u",
  );
  return names.split('\n').map((line) => line.split(':').at(-1)!);
}

export async function expectNothingOf(cluster: TestCluster, old: KeyBundle, key: string): Promise<void> {
  expect(await doorsOpenTo(cluster, old)).toEqual([]);
  expect(await doorsOpenTo(cluster, await keysOn(cluster))).toHaveLength(DOORS);
  expect(await storedUnder(cluster)).toEqual([key]);
  const hosts = cluster.spec.hosts as { name: string }[];
  expect(await Promise.all(hosts.map(({ name }) => filesWith(cluster, name, old)))).toEqual(hosts.map(() => ''));
}

/** Runs kubectl on a control plane with the kubeconfig that Slipway printed. Gives what it said, or its refusal. */
export async function asUser(cluster: TestCluster, kubeconfig: string, args: string): Promise<string> {
  const script = `file=$(mktemp -p /dev/shm); cat >$file; kubectl --kubeconfig $file --cache-dir /dev/shm/cache ${args} 2>&1; rm $file`;
  return cluster.sh(cluster.controlPlane, script, kubeconfig);
}
