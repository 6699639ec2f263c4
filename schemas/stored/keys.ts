export type Authority = 'cluster' | 'etcd' | 'front-proxy';

/** What a certificate must say. */
export interface CertificateSpec {
  signer: Authority;
  commonName: string;
  organizations: string[];
  usages: ('server' | 'client')[];
  /** DNS names and IP addresses. */
  names: string[];
}

/** Both in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

/** A cluster's root secrets, as stored on each control-plane host. */
export interface KeyBundle {
  version: 1;
  uid: string;
  /** `cert` is the signing certificate alone; `chain` is that certificate followed by its issuers, if any. */
  authorities: Record<Authority, KeyPair & { chain: string }>;
  serviceAccount: { key: string; publicKey: string };
  /** 32 bytes in base64: encrypts Secrets in etcd. */
  encryptionKey: string;
  /** 32 bytes in base64: keys the digests of secret text that leave the hosts. */
  digestKey: string;
}
