import { expect, test } from '@jest/globals';
import { load, MINIMAL, problemsIn } from '../fixtures/config/load.js';

const POOL = 'addresses: [192.0.2.200/30]';
const CLASS = '{ name: a, provisioner: aws-ebs, default: true }';

test.each([
  ['network: { calico: {} }', 'network.calico: is set, but the plugin is bridge'],
  ['network: { plugin: opencontrail }', 'network.opencontrail: is missing'],
  ['addons: { coredns: { upstreams: [192.0.2.53, 10.96.0.10] } }', 'upstreams[1]: is cluster DNS itself'],
  ['kubeProxy: { enabled: false }', 'kubeProxy.enabled: is false, and with the plugin bridge'],
  ['addons: { kubeDns: {} }', 'addons.kubeDns: is enabled along with CoreDNS'],
  ['addons: { coredns: { enabled: false }, dnsAutoscaler: {} }', 'addons.dnsAutoscaler: has no DNS server'],
  ['addons: { coredns: { etcd: { address: 10.0.0.15 } } }', 'addons.coredns.etcd.address: is outside'],
  ['addons: { externalDns: {} }', 'addons.externalDns.domains: is missing'],
  ['addons: { externalDns: { domains: [a.b], provider: google } }', 'addons.externalDns.google: is missing'],
  ['addons: { externalDns: { domains: [a.b], provider: designate } }', 'environment.OS_AUTH_URL: is missing'],
  ['addons: { externalDns: { credentials: { KEY: hunter2 } } }', 'credentials.KEY: must be a reference'],
  ['addons: { externalDns: { extraArgs: { key: { env: KEY } } } }', 'extraArgs.key: must be text'],
  ['addons: { metallb: { enabled: true } }', 'addons.metallb.addresses: is missing'],
  ['addons: { metallb: { addresses: [192.0.2.20-192.0.2.3] } }', 'addresses[0]: ends before it starts'],
  ['addons: { metallb: { addresses: [192.0.2.20] } }', 'addresses[0]: is not a range'],
  [`addons: { metallb: { ${POOL}, protocol: bgp } }`, 'addons.metallb.peers: is missing'],
  [`addons: { metallb: { ${POOL}, chart: { path: a, version: 1.0.0 } } }`, 'chart: is both local and remote'],
  ['addons: { prometheus: { replicas: 2, dataDirectory: /srv/p } }', 'replicas: is more than there are hosts'],
  ['addons: { influxdb: { dataDirectory: /srv/../ } }', 'dataDirectory: is not an absolute path below /'],
  ['addons: { prometheus: { alertThresholds: { minorPercent: 70 } } }', 'has minorPercent above majorPercent'],
  ['addons: { storage: { classes: [{ name: a, provisioner: rbd }] } }', 'classes[0].rbd: is missing'],
  ['addons: { storage: { classes: [{ name: a, provisioner: nfs }] } }', 'nfs provisions nothing'],
  [`addons: { storage: { classes: [${CLASS}, ${CLASS.replace('a,', 'b,')}] } }`, 'default: is also set on classes[0]'],
  ['addons: { storage: { volumes: [{ name: a, nfs: { server: b, path: /c } }] } }', 'capacity: is missing'],
  ['addons: { charts: [{ name: a, chart: { name: b } }] }', 'addons.charts[0].chart: is incomplete'],
  ['addons: { charts: [{ name: a, chart: { repository: "https://u:p@a.b" } }] }', 'is not the URL of a chart'],
  [
    'addons: { charts: [{ name: a, chart: { path: a } }, { name: a, chart: { path: b } }] }',
    'also the name of charts[0]',
  ],
  ['addons: { influxdb: {} }\nnamespaces: { monitoring: absent }', 'namespace: monitoring is marked absent'],
])('%s is refused', async (text, problem) => {
  expect(await problemsIn(MINIMAL + text)).toEqual([expect.stringContaining(problem)]);
});

test('a disabled add-on needs none of its settings, and gets no warning', async () => {
  const off = ['metallb', 'externalDns', 'kubeDns', 'tiller'].map((name) => `${name}: { enabled: false }`);
  expect((await load(`${MINIMAL}addons: { ${off.join(', ')} }`)).warnings).toEqual([]);
});

test.each([
  ['addons: { heapster: {} }', 'metricsServer'],
  ['addons: { dashboard: {} }', 'Headlamp'],
  ['addons: { tiller: {} }', 'Helm 3'],
  ['addons: { virtlet: {} }', 'KubeVirt'],
  ['addons: { netchecker: {} }', 'no successor'],
  ['network: { plugin: opencontrail, opencontrail: { apiHost: 192.0.2.9 } }', 'OpenSDN'],
  [`addons: { storage: { classes: [${CLASS}] } }`, 'EBS CSI driver'],
])('%s warns, and names %s', async (text, successor) => {
  const { warnings } = await load(MINIMAL + text);
  expect(warnings.map((each) => JSON.stringify(each))).toEqual([expect.stringContaining(successor)]);
});
