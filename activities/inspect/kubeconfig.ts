import { httpsUrl } from '../../render/addresses.js';
import { kubeconfig } from '../../render/documents.js';
import { trustedCas } from '../../render/trust.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { splitHostPort } from '../../schemas/cluster/ip.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import { expiry, issue, readServingPair } from '../pki/index.js';
import { base64 } from '../remote/commit.js';
import { builtState } from '../store/state.js';

export interface UserCredentials {
  user: string;
  groups: string[];
  lifetimeSeconds: number;
}

/** A kubeconfig with a new client certificate. Its key is made here and is stored nowhere else. */
export async function issueKubeconfig(
  context: Context,
  spec: ClusterSpec,
  { user, groups, lifetimeSeconds }: UserCredentials,
  tunnelUrl?: string,
): Promise<{ kubeconfig: string; server: string; expiresAt: string }> {
  const { record, keys, copies } = await builtState(context, spec);
  const member = record.members.find(({ name }) => copies.some(({ remote }) => remote.name === name));
  if (!keys || !member) throw new SlipwayError(`no control-plane host that answers has the keys of ${spec.name}.`);

  // What is running, not what the file may have come to say.
  const {
    controlPlane: { endpoint, virtualIp, apiServer },
    pki,
  } = record.spec;
  const { host = virtualIp ?? member.address, port = apiServer.port } = splitHostPort(endpoint ?? '') ?? {};
  const server = tunnelUrl ?? httpsUrl(host, port);
  const trusted = [trustedCas(keys, 'cluster', 'chain')];
  if (endpoint && !tunnelUrl && spec.pki.server && pki.server) {
    const [cert, key] = await Promise.all([
      context.tools.read(spec.pki.server.cert),
      context.tools.read(spec.pki.server.key),
    ]);
    const serving = readServingPair({ cert, key });
    trusted.push(serving.issuers || serving.cert);
  }
  const { cert, key } = await issue(
    { signer: 'cluster', commonName: user, organizations: groups, usages: ['client'], names: [] },
    keys,
    { lifetimeSeconds },
  );
  const text = kubeconfig(
    { cluster: spec.name, user },
    { server, 'certificate-authority-data': base64(trusted.join('')) },
    { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) },
  );
  return { kubeconfig: text, server, expiresAt: expiry(cert).toISOString() };
}
