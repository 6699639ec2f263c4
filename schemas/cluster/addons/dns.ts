import { z } from 'zod';
import { dnsDomain, nodeAddress, resolver } from '../addresses.js';
import { choice, expecting, listOf, mapOf, matching, nonEmptyListOf, plainText, section, whole } from '../fields.js';
import { reference } from '../reference.js';
import { dataDirectory, enabled, image, namespace, podArgs, replicas, resources } from './common.js';

const dnsReplicas = replicas.optional().describe('The number of pods; by default 2, or 1 on a single host.');

export const corednsEtcd = section({
  image: image(),
  zones: listOf(dnsDomain).default([]).describe("The zones that CoreDNS answers from it, beside ExternalDNS's."),
  address: nodeAddress.optional().describe("Its Service's IP address; by default the eleventh of the range."),
  dataDirectory,
});

export const coredns = section({
  enabled,
  image: image(),
  replicas: dnsReplicas,
  upstreams: nonEmptyListOf(resolver)
    .optional()
    .describe("The resolvers for names outside the cluster, in place of the hosts' own."),
  corefile: z
    .string({ error: expecting('text', 'Write the Corefile after "corefile: |", indented.') })
    .optional()
    .describe("A whole Corefile in place of Slipway's. It must serve port 53, and have the plugins health and ready."),
  resources,
  etcd: corednsEtcd.optional().describe('An etcd of its own, for records that are not Services.'),
});

export const kubeDns = section({
  enabled,
  image: image(),
  dnsmasqImage: image("dnsmasq's image"),
  sidecarImage: image("The health checker's image"),
  replicas: dnsReplicas,
  dnsmasqArgs: podArgs.describe("dnsmasq's options. One that takes no value is written as true."),
});

export const dnsAutoscaler = section({
  enabled,
  image: image(),
  nodesPerReplica: whole(1, 5000).default(10).describe('The nodes that one DNS pod serves.'),
  coresPerReplica: whole(1, 1_000_000).default(256).describe('The cores that one DNS pod serves.'),
  minReplicas: replicas.default(2).describe('The fewest DNS pods.'),
  pollSeconds: whole(1, 86_400).default(10).describe('How often the nodes are counted.'),
});

const variable = matching(/^[A-Za-z_]\w*$/, 'the name of a variable', 'Use letters, digits and _, as in AWS_REGION.');

export const externalDns = section({
  enabled,
  namespace: namespace('kube-system'),
  image: image(),
  provider: choice(['coredns', 'designate', 'aws', 'google']).default('coredns').describe('Who serves the zones.'),
  domains: listOf(dnsDomain).default([]).describe('The zones that it may change.'),
  ownerId: plainText.optional().describe("What marks its own records; by default the cluster's name."),
  policy: choice(['sync', 'upsert-only', 'create-only']).default('sync').describe('Which changes it may make.'),
  environment: mapOf(variable, plainText).default({}).describe("The provider's settings, such as AWS_REGION."),
  credentials: mapOf(variable, reference).default({}).describe("The provider's secrets, such as OS_PASSWORD."),
  google: section({
    project: plainText.describe('The project that holds the zones.'),
    key: reference.optional().describe("A service account's JSON key, unless the nodes have an identity."),
  })
    .optional()
    .describe('Settings for the provider google.'),
  webhookImage: image('The image of the webhook that speaks to Designate'),
  extraArgs: podArgs,
  resources,
});
