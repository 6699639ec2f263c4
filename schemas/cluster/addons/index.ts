import { listOf, section } from '../fields.js';
import { secretName } from '../names.js';
import { coredns, dnsAutoscaler, externalDns, kubeDns } from './dns.js';
import { alertmanager, fluentd, influxdb, metricsServer, prometheus, prometheusRoles, telegraf } from './monitoring.js';
import { metallb, networkPolicies } from './network.js';
import { dashboard, heapster, netchecker, tiller, virtlet } from './retired.js';
import { chart, manifest } from './sources.js';
import { storage } from './storage.js';

/** An add-on that the file leaves out stays out of the spec, which every activity's input repeats. */
export const addons = section({
  coredns: coredns.prefault({}).describe("The cluster's DNS server."),
  kubeDns: kubeDns.optional().describe('The older DNS server, in place of CoreDNS.'),
  dnsAutoscaler: dnsAutoscaler.optional().describe("Fits the number of DNS pods to the cluster's size."),
  externalDns: externalDns.optional().describe('Publishes Services and Ingresses in DNS zones.'),
  networkPolicies: networkPolicies.optional().describe('Enforces NetworkPolicies on the bridge and flannel networks.'),
  metallb: metallb.optional().describe('Gives LoadBalancer Services an address.'),
  storage: storage.optional().describe('Storage classes and volumes.'),
  metricsServer: metricsServer.optional().describe('Serves the metrics behind kubectl top and autoscaling.'),
  prometheus: prometheus.optional().describe('Scrapes the cluster, and raises alerts.'),
  prometheusRoles: prometheusRoles.optional().describe('Access for a Prometheus that runs elsewhere.'),
  alertmanager: alertmanager.optional().describe("Routes Prometheus's alerts."),
  telegraf: telegraf.optional().describe("Serves each node's system metrics."),
  fluentd: fluentd.optional().describe('Gathers forwarded logs.'),
  influxdb: influxdb.optional().describe('A time-series database, which Heapster writes to.'),
  heapster: heapster.optional().describe('Retired: collects pod metrics.'),
  dashboard: dashboard.optional().describe('Retired: the web interface.'),
  netchecker: netchecker.optional().describe('Retired: checks that pods reach each other.'),
  virtlet: virtlet.optional().describe('Retired: runs virtual machines as pods.'),
  tiller: tiller.optional().describe('Retired: the server of Helm 2.'),
  manifests: listOf(manifest).optional().describe('Your own objects.'),
  charts: listOf(chart).optional().describe('Helm charts.'),
  imagePullSecrets: listOf(secretName).optional().describe("Secrets for pulling the built-in add-ons' images."),
});
