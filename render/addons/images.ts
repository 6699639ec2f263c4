import type { Cluster } from '../view.js';

/** Kubernetes' own images, which follow `kubernetes.imageRegistry`. CoreDNS's tag depends on the Kubernetes version. */
const OWN = {
  kubeDns: 'dns/k8s-dns-kube-dns:1.26.7',
  dnsmasq: 'dns/k8s-dns-dnsmasq-nanny:1.26.7',
  dnsSidecar: 'dns/k8s-dns-sidecar:1.26.7',
  dnsAutoscaler: 'cpa/cluster-proportional-autoscaler:v1.9.0',
  etcd: 'etcd:3.5.16-0',
  externalDns: 'external-dns/external-dns:v0.20.0',
  metricsServer: 'metrics-server/metrics-server:v0.8.0',
  networkPolicies: 'networking/kube-network-policies:v1.1.1',
  heapster: 'heapster-amd64:v1.5.4',
};

export const ownImage = ({ kubernetes }: Cluster, name: keyof typeof OWN): string =>
  `${kubernetes.imageRegistry}/${OWN[name]}`;

export const IMAGES = {
  flannel: 'ghcr.io/flannel-io/flannel:v0.27.4',
  flannelCni: 'ghcr.io/flannel-io/flannel-cni-plugin:v1.8.0-flannel1',
  opencontrail: 'docker.io/yashulyak/contrail-controller:latest',
  designateWebhook: 'ghcr.io/inovex/external-dns-openstack-webhook:2.1.0',
  prometheus: 'quay.io/prometheus/prometheus:v3.5.0',
  alertmanager: 'quay.io/prometheus/alertmanager:v0.28.1',
  telegraf: 'docker.io/library/telegraf:1.36',
  fluentd: 'docker.io/fluent/fluentd-kubernetes-daemonset:v1.18.0-debian-elasticsearch8-1.0',
  influxdb: 'docker.io/library/influxdb:1.8.10',
  dashboard: 'docker.io/kubernetesui/dashboard:v2.7.0',
  netcheckerServer: 'docker.io/mirantis/k8s-netchecker-server:v1.2.2',
  netcheckerAgent: 'docker.io/mirantis/k8s-netchecker-agent:v1.2.2',
  virtlet: 'docker.io/mirantis/virtlet:v1.5.1',
  tiller: 'ghcr.io/helm/tiller:v2.17.0',
};

/** The two halves that a chart joins with a colon. A digest's own colon does as well as a tag's. */
export function splitImage(image: string): { repository: string; tag: string } {
  const [, repository = image, tag = 'latest'] = /^(.*):([^:/]+)$/.exec(image) ?? [];
  return { repository, tag };
}
