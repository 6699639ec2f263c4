import type { Cluster, HostView } from '../../render/view.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { isIssuedBy, readAuthority, readServingPair } from './index.js';

/** `pki.server`, checked. */
export function servingPair({ pki }: Cluster, keys: KeyBundle | undefined): HostView['serving'] {
  if (!pki.server) return undefined;
  const { cert, key, names } = readServingPair(pki.server);
  const ca = pki.ca ? readAuthority(pki.ca).cert : keys?.authorities.cluster.cert;
  return { cert, key, names, signedByCluster: !!ca?.startsWith('-') && isIssuedBy(cert, ca) };
}
