// Add-ons that their makers no longer keep up.
import { listOf, matching, port, section, toggle, whole } from '../fields.js';
import { nodeName } from '../names.js';
import { enabled, image, namespace, publicAddress } from './common.js';

export const netchecker = section({
  enabled,
  namespace: namespace('netchecker'),
  serverImage: image("The server's image"),
  agentImage: image("The agents' image"),
  etcdImage: image('The image of the etcd 3.5 that holds the reports'),
  port: port.default(80).describe("The port of the server's Service."),
  intervalSeconds: whole(1, 86_400).default(60).describe('How often each agent reports.'),
  probeUrls: listOf(matching(/^https?:\/\/[^\s,;]+$/, 'one URL', 'Write one such as http://example.com.'))
    .default([])
    .describe('URLs that each agent also tries.'),
});

export const dashboard = section({
  enabled,
  namespace: namespace('kubernetes-dashboard'),
  image: image(),
  port: port.default(443).describe('The port of its Service.'),
  publicAddress,
});

export const heapster = section({ enabled, namespace: namespace('kube-system'), image: image(), publicAddress });

export const virtlet = section({
  enabled,
  namespace: namespace('kube-system'),
  image: image(),
  hosts: listOf(nodeName).default([]).describe('The nodes to run on; by default those labelled extraRuntime=virtlet.'),
  appArmor: toggle.default(false).describe('Whether it runs under the AppArmor profiles that the nodes have loaded.'),
});

export const tiller = section({ enabled, namespace: namespace('kube-system'), image: image() });
