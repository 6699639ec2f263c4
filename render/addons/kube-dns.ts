import type { Container, Probe } from 'kubernetes-types/core/v1.js';
import type { Flags } from '../flags.js';
import { whenEnabled } from './addon.js';
import { dnsPorts, dnsServer } from './cluster-dns.js';
import { mounts, podArguments, readyAt, UNPRIVILEGED } from './container.js';
import { ownImage } from './images.js';
import { mayRead } from './workload.js';

const BACKEND_PORT = 10053;
const SIDECAR_PORT = 10054;

/** The sidecar queries each server, and reports under its name. */
const answers = (name: string): Probe => ({
  httpGet: { path: `/healthcheck/${name}`, port: SIDECAR_PORT },
  initialDelaySeconds: 60,
  timeoutSeconds: 5,
});

function dnsmasqArguments(domain: string, own: Flags): string[] {
  const server = [domain, 'in-addr.arpa', 'ip6.arpa'].map((zone) => `/${zone}/127.0.0.1#${BACKEND_PORT}`);
  const usual = { 'keep-in-foreground': true, 'cache-size': 1000, 'no-negcache': true, 'log-facility': '-', server };
  // dnsmasq refuses a value for a switch.
  return podArguments(usual, own)
    .filter((arg) => !/^[^=]+=false$/.test(arg))
    .map((arg) => arg.replace(/^([^=]+)=true$/, '$1'));
}

export const kubeDns = whenEnabled('kubeDns', (settings, view) => {
  const domain = view.cluster.network.dnsDomain;
  const probes = Object.entries({ kubedns: BACKEND_PORT, dnsmasq: 53 }).map(
    ([name, port]) => `${name},127.0.0.1:${port},kubernetes.default.svc.${domain},5,SRV`,
  );
  const containers: Container[] = [
    {
      name: 'kubedns',
      image: settings.image ?? ownImage(view.cluster, 'kubeDns'),
      args: podArguments({ domain: `${domain}.`, 'dns-port': BACKEND_PORT }),
      resources: { requests: { cpu: '50m', memory: '64Mi' }, limits: { memory: '256Mi' } },
      readinessProbe: readyAt(8081, '/readiness'),
      livenessProbe: answers('kubedns'),
      securityContext: UNPRIVILEGED,
    },
    {
      name: 'dnsmasq',
      image: settings.dnsmasqImage ?? ownImage(view.cluster, 'dnsmasq'),
      // The image starts a supervisor, which hands dnsmasq all that follows.
      args: ['--', ...dnsmasqArguments(domain, settings.dnsmasqArgs)],
      ports: dnsPorts(53),
      livenessProbe: answers('dnsmasq'),
      // The supervisor complains for as long as its directory is missing.
      volumeMounts: mounts({ empty: '/etc/k8s/dns/dnsmasq-nanny' }),
    },
    {
      name: 'sidecar',
      image: settings.sidecarImage ?? ownImage(view.cluster, 'dnsSidecar'),
      args: podArguments({ probe: probes }),
      ports: [{ name: 'metrics', protocol: 'TCP', containerPort: SIDECAR_PORT }],
      securityContext: UNPRIVILEGED,
    },
  ];
  return dnsServer(view, 'kube-dns', {
    replicas: settings.replicas,
    rules: [mayRead('', 'services', 'endpoints'), mayRead('discovery.k8s.io', 'endpointslices')],
    metricsPort: SIDECAR_PORT,
    pod: { containers, volumes: [{ name: 'empty', emptyDir: {} }] },
  });
});
