import type { Cluster, HostView } from '../../render/view.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { isIssuedBy, readAuthority, readServingPair } from './index.js';

/** `pki.server`, checked. */
export function servingPair({ pki }: Cluster, keys: KeyBundle | undefined): HostView['serving'] {
  if (!pki.server) return undefined;
  const { cert, key, names } = readServingPair(pki.server);
  // A cluster that is yet to be built has only placeholders.
  const signer = keys?.authorities.cluster.cert;
  const ca = signer?.startsWith('-') ? signer : pki.ca && readAuthority(pki.ca).cert;
  return { cert, key, names, signedByCluster: !!ca && isIssuedBy(cert, ca) };
}
