// From a pillar to a running cluster, which then shows that the control plane's settings do what they say.
import { generateKeyPairSync, sign } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { parse } from 'yaml';
import { createBundle, issue } from '../../activities/pki/index.js';
import type { Authority, KeyBundle } from '../../schemas/stored/keys.js';
import { Command, eventually, LONG, TestCluster } from '../support/cluster.js';

jest.setTimeout(LONG);

const TOKENS = { admin: 'admin-token-81c4f0', ana: 'ana-token-5d27be', bo: 'bo-password-93aa17' };
const ISSUER = 'https://127.0.0.1:9443';
const signing = generateKeyPairSync('rsa', { modulusLength: 2048 });

let cluster: TestCluster;
let address: string;
/** Three CAs that are not the cluster's: for people, for a proxy, and for servers. */
let outside: KeyBundle;

const pillar = (): string => `kubernetes:
  common:
    hyperkube: { image: 'hyperkube-amd64:v1.9.3-1' }
    addons:
      dns: { enabled: false, domain: salt.test, server: 198.19.128.10 }
  master:
    enabled: true
    container: false
    host: { name: cp1 }
    service_addresses: 198.19.128.0/20
    apiserver:
      address: ${address}
      secure_port: 8443
      insecure_port: 8080
      daemon_opts: { etcd-quorum-read: true, event_ttl: 2h }
    etcd:
      members: [{ host: ${address}, name: cp1 }]
    token: { admin: ${TOKENS.admin} }
    auth:
      mode: RBAC,ABAC
      token: { user: { ana: { token: ${TOKENS.ana} } } }
      basic: { user: { bo: { password: ${TOKENS.bo}, groups: [support] } } }
    namespace: { shop: { enabled: true } }
  control:
    role:
      view: { binding: { helpers: { subject: { support: { kind: Group } } } } }
haproxy: { proxy: { enabled: true } }
`;

const pairOf = (signer: Authority, commonName: string, ...names: string[]) =>
  issue({ signer, commonName, organizations: [], usages: [names.length > 0 ? 'server' : 'client'], names }, outside);

/** What no pillar can say goes into the --hosts file, beside the lab's SSH settings. */
async function writeInputs(): Promise<void> {
  const ca = (name: Authority) => cluster.write(`${name}.crt`, outside.authorities[name].cert);
  const serving = await pairOf('etcd', 'api', 'api.salt.test');
  const rule = { user: 'ana', namespace: 'shop', resource: 'configmaps', readonly: true };
  for (const path of ['kube-apiserver', '_certs/kubernetes'])
    mkdirSync(join(cluster.directory, path), { recursive: true });
  cluster.write('kube-apiserver/abac-authz-policy.jsonl', JSON.stringify({ kind: 'Policy', spec: rule }));
  cluster.write('_certs/kubernetes/kubernetes-server.crt', serving.cert);
  cluster.write('_certs/kubernetes/kubernetes-server.key', serving.key);
  cluster.edit({
    hosts: null,
    network: { serviceCidr: null },
    auth: {
      clientCertificates: { ca: ca('cluster') },
      requestHeader: { ca: ca('front-proxy'), allowedNames: ['gate'], usernameHeaders: ['X-Forwarded-User'] },
      oidc: { issuerUrl: ISSUER, clientId: 'kube', ca: ca('etcd'), usernamePrefix: 'sso:' },
    },
    controlPlane: {
      logs: { toFiles: true },
      apiServer: {
        audit: { path: '/var/log/audit-inside/audit.log' },
        extraVolumes: [{ hostPath: '/srv/audit', mountPath: '/var/log/audit-inside', readOnly: false }],
      },
      scheduler: {
        cpuRequest: '500m',
        livenessProbe: { periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 3 },
        extraFiles: [{ path: '/etc/kubernetes/extra/note', content: 'for the scheduler\n' }],
      },
    },
  });
  renameSync(cluster.file, join(cluster.directory, 'hosts.yaml'));
}

const encoded = (value: object): string => Buffer.from(JSON.stringify(value)).toString('base64url');

/** Serves the provider's two documents on the host's loopback. */
async function startProvider(): Promise<void> {
  const { cert, key } = await pairOf('etcd', 'provider', '127.0.0.1');
  const files = {
    'server.pem': cert + key,
    '.well-known/openid-configuration': JSON.stringify({ issuer: ISSUER, jwks_uri: `${ISSUER}/keys` }),
    keys: JSON.stringify({ keys: [signing.publicKey.export({ format: 'jwk' })] }),
  };
  await cluster.sh('cp1', 'mkdir -p /srv/provider/.well-known');
  for (const [name, text] of Object.entries(files)) await cluster.sh('cp1', `cat >/srv/provider/${name}`, text);
  await cluster.sh(
    'cp1',
    'systemd-run -q --working-directory /srv/provider openssl s_server -WWW -accept 127.0.0.1:9443',
  );
}

const curl = (args: string, stdin?: string): Promise<string> =>
  cluster.sh('cp1', `curl -sS --http1.1 --cacert /etc/kubernetes/ssl/ca-kubernetes.crt ${args}`, stdin);
const bearer = (token: string): string => `-H 'Authorization: Bearer ${token}'`;
const status = (token: string, path: string, method = 'GET'): Promise<string> =>
  curl(`${bearer(token)} -X ${method} -o /dev/null -w %{http_code} https://${address}:8443/api/v1/${path}`);

async function whoIs(credentials: string, stdin?: string): Promise<string | undefined> {
  const body = `-H 'Content-Type: application/json' -d '{"kind":"SelfSubjectReview"}'`;
  const url = `https://${address}:8443/apis/authentication.k8s.io/v1/selfsubjectreviews`;
  return JSON.parse(await curl(`${credentials} ${body} ${url}`, stdin)).status.userInfo?.username;
}

async function withCertificate(signer: Authority, name: string): Promise<string> {
  const { cert, key } = await pairOf(signer, name);
  await cluster.sh('cp1', `cat >/tmp/${name}.pem`, cert + key);
  return `--cert /tmp/${name}.pem`;
}

beforeAll(async () => {
  [cluster, outside] = await Promise.all([
    TestCluster.up({ name: 'salt', hosts: 1 }),
    createBundle('outside', 'outside'),
  ]);
  ({ address } = cluster.lab.host('cp1'));
  await Promise.all([writeInputs(), cluster.sh('cp1', 'groupadd --system haproxy')]);
});
afterAll(() => cluster?.down());

test('a pillar becomes a Ready cluster', async () => {
  const { directory, file, env } = cluster;
  const args = [
    cluster.write('master.sls', pillar()).file,
    '--hosts',
    join(directory, 'hosts.yaml'),
    '--file-root',
    directory,
  ];
  const { code, output } = await new Command(['import', ...args, '--out', file], env).ended;
  expect(output).toMatch(/--etcd-quorum-read is left out[^]*new cluster beside the old one/);
  expect(code).toBe(0);
  for (const token of Object.values(TOKENS)) expect(output + readFileSync(file, 'utf8')).not.toContain(token);
  cluster.spec = parse(readFileSync(file, 'utf8'));

  await cluster.apply();
  await startProvider();
  expect(await cluster.kubectl('get nodes --no-headers -l node-role.kubernetes.io=master')).toMatch(/^cp1 +Ready /);
  expect(await cluster.kubectl('get node cp1 -o jsonpath={.spec.taints[*].key}')).toContain(
    'node-role.kubernetes.io/master',
  );
});

test("the admin's token works, and a password user keeps the role of its group", async () => {
  expect(await status(TOKENS.admin, 'secrets')).toBe('200');
  expect([await status(TOKENS.bo, 'pods'), await status(TOKENS.bo, 'secrets')]).toEqual(['200', '403']);
  expect(await status('not-a-token', 'pods')).toBe('401');
});

test('an ABAC user is allowed and refused as the policy says', async () => {
  expect(await status(TOKENS.ana, 'namespaces/shop/configmaps')).toBe('200');
  expect(await status(TOKENS.ana, 'namespaces/shop/configmaps', 'DELETE')).toBe('403');
  expect(await status(TOKENS.ana, 'namespaces/shop/secrets')).toBe('403');
  expect(await status(TOKENS.ana, 'namespaces/default/configmaps')).toBe('403');
});

test("another CA's user logs in, and only the named proxy may speak for one", async () => {
  const header = "-H 'X-Forwarded-User: dee'";
  expect(await whoIs(`${await withCertificate('cluster', 'cy')} ${header}`)).toBe('cy');
  expect(await whoIs(`${await withCertificate('front-proxy', 'gate')} ${header}`)).toBe('dee');
  expect(await whoIs(`${await withCertificate('front-proxy', 'other')} ${header}`)).toBeUndefined();
});

test("the API server listens on the node's address alone, and has cert_source's pair for its name", async () => {
  expect(await cluster.sh('cp1', "ss -Hltn 'sport = 8443'")).toMatch(
    new RegExp(`^LISTEN[ \\d]+ ${address}:8443 [^\\n]*$`),
  );
  const byName = `--cacert /dev/stdin --resolve api.salt.test:8443:${address} https://api.salt.test:8443/livez`;
  expect(await curl(byName, outside.authorities.etcd.cert)).toBe('ok');
  expect(await cluster.sh('cp1', "stat -c '%U:%G %a' /etc/kubernetes/ssl/kubernetes-server.pem")).toBe(
    'root:haproxy 640',
  );
});

test('the audit log lands in its volume, and the log files rotate', async () => {
  expect(await cluster.sh('cp1', `grep -m 1 '"username":"ana"' /srv/audit/audit.log`)).toContain('"level":"Metadata"');
  await cluster.sh('cp1', 'logrotate --force /etc/logrotate.d/kubernetes');
  expect(await cluster.sh('cp1', 'zcat /var/log/kube-apiserver.log.1.gz | grep FLAG:')).toContain(
    '--event-ttl="2h0m0s"',
  );
});

test.each(['systemd', 'static-pods'])('for %s, an unknown flag is caught with no service restarted', async (mode) => {
  const before = await cluster.pids();
  const back = cluster.edit({ controlPlane: { mode, verbosity: 1, scheduler: { extraArgs: { 'no-such-flag': 1 } } } });
  const { code, output } = await cluster.run('apply', '--yes');
  back();
  expect(output).toMatch(
    /binaries failed: kube-scheduler does not take its flags\n.*unknown flag: --no-such-flag\n +set at /,
  );
  expect(code).toBe(1);
  expect(await cluster.pids()).toEqual(before);
});

test('a service has its CPU weight and its extra file, and is restarted when it hangs', async () => {
  expect(await cluster.sh('cp1', 'systemctl show --value -p CPUWeight kube-scheduler')).toBe('250');
  expect(await cluster.sh('cp1', 'cat /etc/kubernetes/extra/note')).toBe('for the scheduler');
  const mainPid = (): Promise<string> => cluster.sh('cp1', 'systemctl show --value -p MainPID kube-scheduler');
  const hung = await mainPid();
  await cluster.sh('cp1', `kill -STOP ${hung}`);
  await eventually('a new scheduler', async () => !['0', hung].includes(await mainPid()));
  await eventually('an empty plan', async () => (await cluster.planned()).length === 0);
});

test("an OpenID provider's token logs its user in", async () => {
  const tokenFor = (aud: string): string => {
    const signed = `${encoded({ alg: 'RS256' })}.${encoded({ iss: ISSUER, aud, sub: 'eve', exp: Math.round(Date.now() / 1000) + 3600 })}`;
    return `${signed}.${sign('sha256', Buffer.from(signed), signing.privateKey).toString('base64url')}`;
  };
  expect(await eventually('the provider to be found', () => whoIs(bearer(tokenFor('kube'))))).toBe('sso:eve');
  expect(await whoIs(bearer(tokenFor('another')))).toBeUndefined();
});
