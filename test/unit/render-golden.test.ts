// UPDATE_GOLDEN=1 writes the golden files anew.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { renderHost } from '../../render/host.js';
import type { Resource } from '../../render/resource.js';
import { ASSUMED_FACTS, type HostView } from '../../render/view.js';
import type { HostStep } from '../../schemas/steps.js';
import { everything, plain, viewOf } from '../fixtures/render/view.js';

function shown(resource: Resource): string {
  if (resource.kind === 'file') return `==> ${resource.path} (${resource.mode.toString(8)})\n${resource.content}`;
  return resource.kind === 'pod' ? `==> pod ${resource.name}\n${resource.manifest('DIGEST')}` : '';
}

const worker = (view: ReturnType<typeof viewOf>): HostView => ({ ...view, host: view.hosts.at(-1)! });

const dualStack = viewOf(plain, {
  hosts: plain.hosts.map((host, index) => ({ ...host, secondAddress: `2001:db8::${index + 1}` })),
  network: { podCidr: '10.244.0.0/16,fd00:1::/56', serviceCidr: '10.96.0.0/12,fd00:2::/112' },
  controlPlane: { controllerManager: { allocateNodeCidrs: true } },
  proxy: { http: 'http://proxy.example.com:3128', noProxy: ['*.example.com', '192.0.2.0/24'] },
  containerd: { mirrors: { 'docker.io': ['https://mirror.example.com'] } },
});

const CASES: [name: string, view: HostView, steps: HostStep[]][] = [
  ['default-control-plane', viewOf(plain), ['files', 'etcd', 'control-plane']],
  ['default-worker', worker(viewOf(plain)), ['runtime', 'network', 'api-proxy', 'kubelet', 'kube-proxy']],
  ['dual-stack-proxy', dualStack, ['packages', 'runtime', 'network', 'control-plane', 'kubelet', 'kube-proxy']],
  [
    'redhat-vxlan-virtual-ip',
    {
      ...viewOf(plain, { network: { bridge: { backend: 'vxlan' } }, controlPlane: { virtualIp: '192.0.2.250' } }),
      facts: {
        ...{ ...ASSUMED_FACTS, family: 'redhat', selinux: true, firewalld: true },
        links: [{ device: 'ens3', subnet: `${plain.hosts[0]!.address}/24`, mtu: 9000 }],
      },
    },
    ['runtime', 'network', 'api-proxy'],
  ],
  ['everything-systemd', viewOf(everything), ['files', 'control-plane']],
  [
    'everything-static-pods-1.31-etcd-3.6-containerd-2',
    {
      ...viewOf(everything, {
        kubernetes: { version: '1.31.4' },
        etcd: { version: '3.6.4' },
        controlPlane: { mode: 'static-pods' },
      }),
      facts: { ...ASSUMED_FACTS, containerd: '2.0.5' },
    },
    ['runtime', 'etcd', 'control-plane'],
  ],
];

test.each(CASES)('%s', (name, view, steps) => {
  const resources = renderHost(view);
  const text = steps.flatMap((step) => resources.get(step)!.map(shown)).join('');
  const path = `test/golden/${name}.txt`;
  if (process.env.UPDATE_GOLDEN) writeFileSync(path, text);
  expect(text).toBe(readFileSync(path, 'utf8'));
});
