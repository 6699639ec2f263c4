import { describe, expect, test } from '@jest/globals';
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import { parse as parseToml } from 'smol-toml';
import { parse } from 'yaml';
import { idOf } from '../../activities/kube/objects.js';
import { splitImage } from '../../render/addons/images.js';
import { objectsIn } from '../../render/addons/index.js';
import { merge } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import { addons as schema } from '../../schemas/cluster/addons/index.js';
import { addonsOf, EVERY_ADDON } from '../fixtures/addons/every.js';
import { objectsOf, resourcesOf, specOf } from '../support/spec.js';

const VARIANTS = Object.entries(EVERY_ADDON);

const objects = (fields: object) => addonsOf(fields).flatMap(objectsIn);
const one = (fields: object, id: string) => objects(fields).find((object) => idOf(object) === id)!;
const podOf = ({ spec }: KubeObject) => (spec as { template?: { spec: PodSpec } } | undefined)?.template?.spec;
const pods = (fields: object) => objects(fields).flatMap((object) => podOf(object) ?? []);
const containers = (fields: object) =>
  pods(fields).flatMap((pod) => [...(pod.initContainers ?? []), ...pod.containers]);
const argsOf = (fields: object, name: string) => containers(fields).find((each) => each.name === name)!.args;
const valuesOf = (fields: object, name: string) => {
  const { source } = addonsOf(fields).find((addon) => addon.name === name)!;
  return source?.kind === 'chart' ? JSON.parse(source.valuesFrom[0]!) : undefined;
};

function secretFile(fields: object, id: string, key: string): string {
  return Buffer.from((one(fields, `Secret ${id}`).data as Record<string, string>)[key]!, 'base64').toString();
}

test('by default there is CoreDNS alone, and the fixtures enable every other add-on', () => {
  expect(addonsOf({}).map(({ name }) => name)).toEqual(['coredns']);
  const enabled = new Set(VARIANTS.flatMap(([, { addons }]) => Object.keys(addons)));
  expect(Object.keys(schema.shape).filter((key) => !enabled.has(key))).toEqual(['manifests', 'charts']);
});

test.each([
  ['kubeDns', 'kube-dns'],
  ['metricsServer', 'metrics-server'],
  ['prometheusRoles', 'prometheus-roles'],
  ...['prometheus', 'alertmanager', 'telegraf', 'fluentd', 'influxdb'].map((name) => [name, name]),
  ...['heapster', 'dashboard', 'netchecker', 'virtlet', 'tiller'].map((name) => [name, name]),
])('%s renders when its section is there, and not when disabled', (key, name) => {
  const rendered = (section: object) => addonsOf({ addons: { coredns: { enabled: false }, [key]: section } });
  expect(rendered({}).map((addon) => addon.name)).toEqual([name]);
  expect(rendered({ enabled: false })).toEqual([]);
});

describe.each(VARIANTS)('with %s', (variant, fields) => {
  test('every image can be replaced', () => {
    const image = 'mirror.example.com/any:1';
    const sections: Record<string, { unwrap(): { shape?: object } }> = schema.shape;
    const overrides = Object.keys(fields.addons).flatMap((key) => {
      const images = Object.keys(sections[key]!.unwrap().shape ?? {}).filter((name) => /image$/i.test(name));
      return images.length > 0 ? [[key, Object.fromEntries(images.map((name) => [name, image]))]] : [];
    });
    const network = { flannel: { image, cniImage: image }, opencontrail: { image } }[variant];
    const replaced = merge(
      fields,
      { addons: Object.fromEntries(overrides) },
      { addons: { coredns: { etcd: { image } } } },
      network && { network: { [variant]: network } },
    );
    expect([...new Set(containers(replaced).map((each) => each.image))]).toEqual([image]);
    expect(containers(fields).filter((each) => !/:[\w.-]+$/.test(each.image!))).toEqual([]);
  });

  test("every pod's account, configuration and volumes exist", () => {
    const ids = objects(fields).map(idOf);
    for (const object of objects(fields).filter(podOf)) {
      const { serviceAccountName, volumes = [], containers, initContainers = [] } = podOf(object)!;
      const needs = [
        ['ServiceAccount', serviceAccountName],
        ...volumes.flatMap((each) => [
          ['ConfigMap', each.configMap?.name],
          ['Secret', each.secret?.secretName],
        ]),
      ].filter(([, name]) => name);
      expect(ids).toEqual(
        expect.arrayContaining(needs.map(([kind, name]) => `${kind} ${object.metadata.namespace}/${name}`)),
      );
      const mounted = [...containers, ...initContainers].flatMap((each) => each.volumeMounts ?? []);
      expect(volumes.map(({ name }) => name)).toEqual(expect.arrayContaining(mounted.map(({ name }) => name)));
    }
  });

  test('references end up in Secrets alone, and their files are for root', () => {
    expect(JSON.stringify(objects(fields).filter(({ kind }) => kind !== 'Secret'))).not.toContain('<env:');
    const files = resourcesOf(specOf(fields), 'cp1')
      .get('addon-files')!
      .filter((each) => each.kind === 'file');
    expect(files.filter(({ content }) => /^kind: Secret$/m.test(content))).toEqual(
      files.filter(({ mode }) => mode === 0o600),
    );
    expect(files.map(({ path }) => path)).toContain('/etc/kubernetes/addons/external-dns.yaml');
    expect(resourcesOf(specOf(fields), 'w1').get('addon-files')).toEqual([]);
  });
});

test('the pod network, DNS and the rest are separate steps, and share a namespace once', () => {
  const steps = objectsOf(specOf(EVERY_ADDON.flannel!));
  const ids = (step: keyof typeof steps) =>
    steps[step].flatMap((each) => (each.kind === 'object' ? [idOf(each.object)] : []));
  expect(ids('pod-network')).toContain('DaemonSet kube-flannel/flannel');
  expect(ids('dns')).toContain('Deployment kube-system/coredns');
  expect(ids('addons')).toContain('Namespace monitoring');
  expect(new Set(ids('addons')).size).toBe(ids('addons').length);
});

test('flannel gets the pod range of either family, and the plugins that it calls on', () => {
  const config = (network: object, more = {}) => {
    const { data } = one({ network: { plugin: 'flannel', ...network }, ...more }, 'ConfigMap kube-flannel/flannel');
    return JSON.parse((data as Record<string, string>)['net-conf.json']!);
  };
  expect(config({ flannel: { backend: 'host-gw' } })).toEqual({
    Network: '10.244.0.0/16',
    Backend: { Type: 'host-gw' },
  });
  const hosts = [{ name: 'cp1', address: '2001:db8::1', role: 'control-plane' }];
  expect(config({ podCidr: 'fd00:1::/56', serviceCidr: 'fd00:2::/112' }, { hosts })).toMatchObject({
    EnableIPv4: false,
    IPv6Network: 'fd00:1::/56',
  });
  expect(resourcesOf(specOf({ network: { plugin: 'flannel' } }), 'w1').get('network')).toContainEqual(
    expect.objectContaining({ path: '/opt/cni/bin/bridge', target: '/usr/lib/cni/bridge' }),
  );
});

test('flannel and Calico get both ranges of a dual-stack cluster', () => {
  const network = { podCidr: '10.244.0.0/16,fd00:1::/56', serviceCidr: '10.96.0.0/12,fd00:2::/112' };
  const withFlannel = { network: { ...network, plugin: 'flannel' } };
  const { data } = one(withFlannel, 'ConfigMap kube-flannel/flannel');
  expect(JSON.parse((data as Record<string, string>)['net-conf.json']!)).toEqual({
    Network: '10.244.0.0/16',
    EnableIPv6: true,
    IPv6Network: 'fd00:1::/56',
    Backend: { Type: 'vxlan' },
  });
  expect(JSON.stringify(containers(withFlannel))).not.toContain('FLANNELD_IFACE');
  expect(valuesOf({ network: { ...network, plugin: 'calico' } }, 'calico').installation.calicoNetwork).toMatchObject({
    nodeAddressAutodetectionV4: { kubernetes: 'NodeInternalIP' },
    nodeAddressAutodetectionV6: { kubernetes: 'NodeInternalIP' },
    ipPools: [{ cidr: '10.244.0.0/16' }, { cidr: 'fd00:1::/56' }],
  });
});

test.each([
  ['10.244.0.0/16', '10.96.0.0/12', true, false, 'ipv4'],
  ['10.244.0.0/16,fd00:1::/56', '10.96.0.0/12,fd00:2::/112', true, true, 'ipv4'],
  ['fd00:1::/56,10.244.0.0/16', 'fd00:2::/112,10.96.0.0/12', true, true, 'ipv6'],
  ['fd00:1::/56', 'fd00:2::/112', false, true, 'ipv6'],
])('Cilium gets the families of %s, and tunnels over the first', (podCidr, serviceCidr, ipv4, ipv6, first) => {
  const hosts = [{ name: 'cp1', role: 'control-plane', address: first === 'ipv6' ? '2001:db8::1' : '192.0.2.1' }];
  expect(valuesOf({ hosts, network: { plugin: 'cilium', podCidr, serviceCidr } }, 'cilium')).toMatchObject({
    ipam: { mode: 'kubernetes' },
    ipv4: { enabled: ipv4 },
    ipv6: { enabled: ipv6 },
    underlayProtocol: first,
  });
});

test("in kube-proxy's place, Cilium reaches the API through a proxy that every host runs", () => {
  const network = { plugin: 'cilium' };
  expect(valuesOf({ network }, 'cilium')).not.toHaveProperty('kubeProxyReplacement');

  const fields = { network, kubeProxy: { enabled: false } };
  const { kubeProxyReplacement, k8sServiceHost, k8sServicePort } = valuesOf(fields, 'cilium');
  expect(kubeProxyReplacement).toBe(true);
  for (const host of ['cp1', 'w1']) {
    const resources = resourcesOf(specOf(fields), host);
    expect(JSON.stringify(resources.get('api-proxy'))).toContain(`bind ${k8sServiceHost}:${k8sServicePort}`);
    expect(resources.get('kube-proxy')).toEqual([]);
  }
});

test("Calico's and MetalLB's settings become chart values and custom resources", () => {
  const calico = { encapsulation: 'ipip', mtu: 1400, asNumber: 64512, operatorImage: 'example.com:5000/op:v1' };
  const fields = { network: { plugin: 'calico', calico } };
  expect(valuesOf(fields, 'calico')).toMatchObject({
    installation: {
      calicoNetwork: { bgp: 'Enabled', mtu: 1400, ipPools: [{ cidr: '10.244.0.0/16', encapsulation: 'IPIP' }] },
    },
    tigeraOperator: { registry: '', image: 'example.com:5000/op', version: 'v1' },
  });
  expect(one(fields, 'BGPConfiguration.crd.projectcalico.org default').spec).toEqual({ asNumber: 64512 });

  const peers = [{ address: '192.0.2.9', asNumber: 1, localAsNumber: 2 }];
  const chart = { repository: 'https://mirror.example.com' };
  const addons = { metallb: { addresses: ['192.0.2.200/30'], protocol: 'bgp', peers, speakerImage: 'a/b:c', chart } };
  const metallb = addonsOf({ addons }).find(({ name }) => name === 'metallb')!;
  expect(valuesOf({ addons }, 'metallb').speaker.image).toEqual({ repository: 'a/b', tag: 'c' });
  expect(metallb.source).toMatchObject({ chart: { ...chart, name: 'metallb', version: expect.stringMatching(/^\d/) } });
  expect(metallb.own).toMatchObject([
    { kind: 'Namespace' },
    { kind: 'IPAddressPool', spec: { addresses: ['192.0.2.200/30'] } },
    { kind: 'BGPAdvertisement' },
    { kind: 'BGPPeer', spec: { peerAddress: '192.0.2.9', peerASN: 1, myASN: 2 } },
  ]);
});

test.each(['a:5000/b:1', `b:1@sha256:${'0'.repeat(64)}`, `b@sha256:${'0'.repeat(64)}`])(
  'a chart joins the halves of %s back together',
  (image) => expect(Object.values(splitImage(image)).join(':')).toBe(image),
);

test('kube-dns takes over the Service of CoreDNS, and the autoscaler its number of pods', () => {
  const fields = EVERY_ADDON.calico!;
  expect(one(fields, 'Service kube-system/kube-dns')).toEqual(one({}, 'Service kube-system/kube-dns'));
  expect(one(fields, 'Deployment kube-system/kube-dns').spec).toMatchObject({ replicas: undefined });
  expect(argsOf(fields, 'autoscaler')).toContain('--target=Deployment/kube-dns');
  const dnsmasqArgs = { 'no-resolv': true, 'no-negcache': false, server: '127.0.0.1#10053' };
  expect(argsOf(merge(fields, { addons: { kubeDns: { dnsmasqArgs } } }), 'dnsmasq')).toEqual([
    ...['--', '--keep-in-foreground', '--cache-size=1000', '--log-facility=-'],
    ...['--server=127.0.0.1#10053', '--no-resolv'],
  ]);
});

test('ExternalDNS brings CoreDNS an etcd, and Designate a clouds.yaml', () => {
  const fields = { addons: { externalDns: { domains: ['example.com'] } } };
  expect(one(fields, 'Service kube-system/coredns-etcd').spec).toMatchObject({ clusterIP: '10.96.0.11' });
  expect(secretFile(fields, 'kube-system/external-dns', 'ETCD_URLS')).toBe('http://10.96.0.11:2379');
  expect(one(fields, 'ConfigMap kube-system/coredns').data).toEqual({
    Corefile: expect.stringContaining('etcd example.com {\n    endpoint http://10.96.0.11:2379'),
  });
  expect(parse(secretFile(EVERY_ADDON.designate!, 'kube-system/external-dns', 'clouds.yaml')).clouds.openstack).toEqual(
    {
      region_name: 'one',
      auth: { auth_url: 'https://keystone.example.com/v3', project_name: 'dns', password: '<env:OS>' },
    },
  );
});

test.each([
  ['refuse', false, 0],
  ['refuse', true, 1],
  ['accept', false, 1],
])(
  'with unenforcedPolicies: %s and an enforcer: %s, the add-ons have %i policy',
  (unenforcedPolicies, enabled, count) => {
    const addons = { externalDns: { domains: ['example.com'] }, networkPolicies: { enabled } };
    const objects = addonsOf({ network: { unenforcedPolicies }, addons }).flatMap(objectsIn);
    expect(objects.filter(({ kind }) => kind === 'NetworkPolicy')).toHaveLength(count);
  },
);

test('the short provisioners become CSI classes, with what the driver needs', () => {
  const fields = EVERY_ADDON.flannel!;
  expect(one(fields, 'StorageClass ebs')).toMatchObject({
    metadata: { annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: 'ebs.csi.aws.com',
    parameters: { type: 'gp2', 'csi.storage.k8s.io/fstype': 'xfs' },
  });
  expect(one(fields, 'StorageClass ceph').parameters).toMatchObject({
    clusterID: 'ceph',
    'csi.storage.k8s.io/node-stage-secret-name': 'rbd-ceph',
  });
  expect(secretFile(fields, 'ceph-csi-rbd/rbd-ceph', 'userKey')).toBe('<env:CEPH_KEY>');
  expect(one(fields, 'ConfigMap ceph-csi-rbd/ceph-csi-config').data).toEqual({
    'config.json': '[{"clusterID":"ceph","monitors":["192.0.2.50:6789"]}]',
  });
});

test('a change of configuration replaces the pods', () => {
  const template = (minorPercent: number) =>
    one({ addons: { prometheus: { alertThresholds: { minorPercent } } } }, 'Deployment monitoring/prometheus');
  expect(template(10)).toEqual(template(10));
  expect(template(10)).not.toEqual(template(20));
});

test("users' text stays text", () => {
  const text = `it's "$(HOME)" #{1} \\`;
  const addons = {
    alertmanager: { extraArgs: { 'web.external-url': '$(HOME)' } },
    telegraf: { globalTags: { [text]: text } },
    fluentd: { elasticsearch: { host: 'es', options: { logstash_prefix: text } } },
  };
  expect(argsOf({ addons }, 'alertmanager')).toContain('--web.external-url=$$(HOME)');
  expect(parseToml(secretFile({ addons }, 'monitoring/telegraf', 'telegraf.conf')).global_tags).toEqual({
    [text]: text,
  });
  expect(secretFile({ addons }, 'monitoring/fluentd-aggregator', 'fluent.conf')).toContain(
    String.raw`logstash_prefix 'it\'s "$(HOME)" #{1} \\'`,
  );
});
