import { sshAddress } from '../addresses.js';
import { choice, listOf, mapOf, matching, plainText, port, section, whole } from '../fields.js';
import { freeForm } from '../passthrough.js';
import { reference } from '../reference.js';
import { dataDirectory, enabled, image, namespace, podArgs, replicas, resources } from './common.js';

const monitor = { enabled, namespace: namespace('monitoring'), image: image(), resources };
const pods = replicas.default(1).describe('The number of pods.');
const duration = matching(/^(\d+(ms|[smhdwy]))+$/, 'a duration', 'Write one such as 30s, 72h or 15d.');

export const prometheus = section({
  ...monitor,
  replicas: pods,
  port: port.default(9090).describe('The port of its pods and its Service.'),
  retention: duration.default('15d').describe('How long samples are kept.'),
  scrapeInterval: duration.default('30s').describe('How often targets are scraped and rules are evaluated.'),
  dataDirectory,
  alertThresholds: section({
    minorPercent: whole(0, 100).default(30).describe("The share of a job's targets down, above which it is minor."),
    majorPercent: whole(0, 100).default(60).describe('The share above which it is major.'),
  })
    .prefault({})
    .describe('When targets that are down raise an alert.'),
  config: freeForm.describe('Settings merged into prometheus.yml.'),
  extraArgs: podArgs,
});

export const prometheusRoles = section({
  enabled,
  users: listOf(plainText).default(['prometheus-server']).describe('The users that may discover and scrape targets.'),
});

export const alertmanager = section({
  ...monitor,
  port: port.default(9093).describe('The port of its pod and its Service.'),
  dataDirectory,
  config: freeForm.describe('Settings merged into alertmanager.yml, such as route and receivers.'),
  extraArgs: podArgs,
});

export const telegraf = section({
  ...monitor,
  globalTags: mapOf(plainText, plainText).default({}).describe('Tags for every metric.'),
  agent: freeForm.describe("Telegraf's [agent] table."),
  config: freeForm.describe('Settings merged into telegraf.conf, such as inputs and outputs.'),
});

const options = mapOf(
  matching(/^@?[a-z][a-z0-9_]*$/, 'the name of a Fluentd parameter', 'Write one such as logstash_prefix.'),
  plainText,
).default({});

const elasticsearch = section({
  host: sshAddress.describe('Its address or DNS name.'),
  port: port.default(9200).describe('Its port.'),
  scheme: choice(['http', 'https']).default('http').describe('Whether it is reached over TLS.'),
  user: plainText.optional().describe('The user to log in as.'),
  password: reference.optional().describe("That user's password."),
  options: options.describe('More parameters of the output plugin.'),
});

export const fluentd = section({
  ...monitor,
  replicas: pods,
  port: port.default(24224).describe('The port on which it takes forwarded logs.'),
  nodePort: port.optional().describe('A port on every node that leads to it.'),
  elasticsearch: elasticsearch.optional().describe("Where the logs go, in place of the pods' own output."),
});

export const influxdb = section({ ...monitor, dataDirectory });

export const metricsServer = section({ ...monitor, namespace: namespace('kube-system'), extraArgs: podArgs });
