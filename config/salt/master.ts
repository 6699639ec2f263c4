// The formula's control plane: controller.sls, and the manifests and units that it writes.
import { importFormulaCloud } from './cloud.js';
import { servedFile, type Context } from './context.js';
import { API, CONTROLLERS, flagsOfMapping, importBindAddress, importFlags, type Flag } from './flags.js';
import { isReachable, type Host } from './hosts.js';
import type { Key } from './key.js';

const bracketed = (host: string): string => (host.includes(':') ? `[${host}]` : host);

function importApiServer(context: Context, apiserver: Key): void {
  const { draft } = context;
  const bind = apiserver.at('bind_address').or(apiserver.at('address'));
  const address = bind.text();
  if (address) importBindAddress(context, { name: bind.name, value: address, source: bind });
  draft.set(`${API}.port`, 443);
  draft.copy(API, apiserver, { port: 'secure_port', nodePortRange: 'node_port_range' });
  for (const name of ['insecure_address', 'insecure_port']) {
    apiserver.at(name).translate('is gone: only HTTPS is served. On a master, root has a kubeconfig.');
  }
  apiserver.at('internal_address').skip("the API's Service has the first address of the Service range");
}

function importEndpoint({ draft }: Context, master: Key, pool: Key, hosts: Host[]): void {
  const [vip, target] = [master.at('apiserver.vip_address'), pool.at('apiserver.host')];
  const source = vip.or(target);
  const address = source.text();
  if (isReachable(address) && !hosts.some((host) => host.address === address)) {
    const port = pool.at('apiserver.secure_port').or(pool.at('apiserver.port'));
    const known = target.text() === address ? port.value() : undefined;
    draft.set('controlPlane.endpoint', `${bracketed(address)}:${known ?? 443}`, source);
    source.warn('becomes controlPlane.endpoint. Slipway runs no load balancer: point that one at the new masters.');
  }
  pool.at('apiserver').skip('each node has its own way to every API server');
}

function importEtcd({ draft, options }: Context, etcd: Key): void {
  if (!options.keepEtcd) {
    etcd.translate('is not connected to: each master gets a new, empty etcd member. --keep-etcd uses the old one.');
    return;
  }
  const members = etcd.at('members').required('--keep-etcd needs the members of the etcd to keep.');
  const isSecure = etcd.at('ssl.enabled').isOn();
  for (const member of members.items()) {
    const host = member.at('host').required("Add the member's address.").text() ?? '';
    const authority = `${bracketed(host)}:${member.at('port').value() ?? 4001}`;
    draft.push('etcd.external.endpoints', `${isSecure ? 'https' : 'http'}://${authority}`, member);
  }
  members.warn("apply will start new API servers on this etcd's data. Take a snapshot, and stop the old ones first.");
  if (!isSecure) return;
  const files = { ca: 'ca.pem', cert: 'etcd-client.crt', key: 'etcd-client.key' };
  const copies = Object.entries(files).map(([field, name]) => {
    const reference = draft.file(name);
    draft.set(`etcd.external.${field}`, reference, etcd.at('ssl'));
    return `${name} to ${reference.file}`;
  });
  etcd.at('ssl').warn(`before apply, copy from /var/lib/etcd on an old master: ${copies.join(', ')}.`);
}

async function importCertificates(context: Context, master: Key): Promise<void> {
  const { draft, pillar } = context;
  const source = master.at('cert_source');
  const directory = source.text() ?? '_certs/kubernetes';
  const importPair = async (field: string, name: string): Promise<boolean> => {
    const cert = await servedFile(context, `${directory}/${name}.crt`);
    const key = await servedFile(context, `${directory}/${name}.key`);
    if (!cert || !key) return false;
    draft.set(field, { cert: draft.file(`${name}.crt`, cert.text), key: draft.file(`${name}.key`, key.text) }, source);
    return true;
  };
  const ca = master.at('ca');
  const name = `ca-${ca.text() ?? 'kubernetes'}`;
  if (!(await importPair('pki.ca', name))) {
    ca.translate(`a new CA is made, so old client certificates stop working. To keep them, give ${name} as pki.ca.`);
  }
  if (await importPair('pki.server', 'kubernetes-server')) {
    const haproxy = pillar.at('haproxy.proxy.enabled');
    if (haproxy.isOn()) draft.set('pki.server.group', 'haproxy', haproxy);
    if (!draft.get('pki.ca')) source.warn('its certificate is served for its own names, where pods will not trust it.');
  } else {
    source.translate('a new serving certificate is made. To keep the old one, give --file-root, or set pki.server.');
  }
}

/** `pool` is that of any machine, for the address at which nodes knew the masters. */
export async function importMaster(context: Context, master: Key, pool: Key, hosts: Host[]): Promise<void> {
  const { draft, pillar } = context;
  // The states default both to a text, and Jinja takes even 'false' as true.
  const [container, unschedulable] = [master.at('container'), master.at('unschedulable')];
  draft.set('controlPlane.mode', container.isOn(true) ? 'static-pods' : 'systemd', container);
  draft.set('controlPlane.schedulable', !unschedulable.isOn(true), unschedulable);
  draft.set('controlPlane.legacyMasterRole', true);
  draft.set('controlPlane.verbosity', 2);
  draft.copy('controlPlane', master, { verbosity: 'verbosity' });
  importEndpoint(context, master, pool, hosts);
  importApiServer(context, master.at('apiserver'));
  draft.set('controlPlane.controllerManager.clusterName', 'kubernetes');
  importFormulaCloud(context, pillar.at('kubernetes.common.cloudprovider'));
  importEtcd(context, master.at('etcd'));
  await importCertificates(context, master);

  const flags = (section: string): Flag[] => flagsOfMapping(master.at(`${section}.daemon_opts`));
  importFlags(context, 'kube-apiserver', API, flags('apiserver'));
  importFlags(context, 'kube-controller-manager', CONTROLLERS, flags('controller_manager'));
  importFlags(context, 'kube-scheduler', 'controlPlane.scheduler', flags('scheduler'));
}
