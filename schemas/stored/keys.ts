import { z } from 'zod';
import { KEY_PARTS } from './key-parts.js';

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

/** `cert` is the signing certificate alone; `chain` is that certificate followed by its issuers, if any. */
const authority = z.object({
  cert: z.string(),
  key: z.string(),
  chain: z.string(),
  /** `cert` as the CA before it has signed it. Servers send it along, for clients that know only that one. */
  cross: z.string().optional(),
});

export { KEY_PARTS };
export type KeyPart = (typeof KEY_PARTS)[number];

export const AUTHORITY_OF = { ca: 'cluster', 'etcd-ca': 'etcd', 'front-proxy-ca': 'front-proxy' } as const;

/** Both generations are trusted; then the new one signs; then the old one is gone. */
export const PHASES = ['trust', 'use', 'drop'] as const;
export type Phase = (typeof PHASES)[number];

const rotation = z.object({
  parts: z.array(z.enum(KEY_PARTS)),
  phase: z.enum(PHASES),
  by: z.string(),
  startedAt: z.string(),
  /** When every host had been brought to this phase. */
  settledAt: z.string().optional(),
  /** When the new keys first signed. */
  usedSince: z.string().optional(),
  /** It has been turned round, so that the keys which it made are those to be dropped. */
  isAborted: z.boolean().optional(),
  /** In `drop`: the certificates of the CAs that are trusted no more. */
  dropped: z.array(z.string()).optional(),
});

export type Rotation = z.infer<typeof rotation>;

/**
 * Of a cluster that kubeadm built. While it is `held`, it can be given back. Then Slipway's encryption key becomes
 * `readable` on every API server, and then the `first`, with which they write.
 */
const adoption = z.object({
  stage: z.enum(['held', 'readable', 'first']),
  /** Those with which it encrypted its Secrets, in their order, as its EncryptionConfiguration had them. */
  providers: z.array(z.record(z.string(), z.unknown())).optional(),
});

export type Adoption = z.infer<typeof adoption>;

/** The keys that a rotation replaces. */
const keyGeneration = z.object({
  /** Unset in the first. A number is never used again, since it names the encryption key in what etcd holds. */
  generation: z.int().positive().optional(),
  authorities: z.object({ cluster: authority, etcd: authority, 'front-proxy': authority }),
  serviceAccount: z.object({ key: z.string(), publicKey: z.string() }),
  /** 32 bytes in base64: encrypts Secrets in etcd. */
  encryptionKey: z.string(),
  /** The generation that made that key, if an earlier one did. */
  encryptionGeneration: z.int().positive().optional(),
});

export type KeyGeneration = z.infer<typeof keyGeneration>;

export const generationOf = ({ generation = 1 }: KeyGeneration): number => generation;

/** A cluster's root secrets, as stored on each control-plane host. The generation at the top signs and encrypts. */
export const storedKeys = keyGeneration
  .extend({
    /** 2 after a rotation or an adoption, so that a Slipway which knows of neither refuses the file. */
    version: z.literal([1, 2]),
    uid: z.string(),
    /** 32 bytes in base64: keys the digests of secret text that leave the hosts. */
    digestKey: z.string(),
    /** Counts the changes to this file. */
    revision: z.int().optional(),
    /** The generations that are trusted, and decrypt, but do not sign: the next or the last. */
    alsoTrusted: z.array(keyGeneration).optional(),
    /** The highest number that a generation has had, which may be of one that was dropped unused. */
    lastGeneration: z.int().optional(),
    rotation: rotation.optional(),
    adoption: adoption.optional(),
  })
  .refine(
    (keys) => {
      const numbers = [keys, ...(keys.alsoTrusted ?? [])].map(generationOf);
      return new Set(numbers).size === numbers.length && (keys.version === 2 || Math.max(...numbers) === 1);
    },
    { path: ['generation'] },
  );

export type KeyBundle = z.infer<typeof storedKeys>;

/** The latest of the hosts' copies of one cluster's keys. */
export function newestKeys(copies: (KeyBundle | undefined)[], uid: string | undefined): KeyBundle | undefined {
  return copies.filter((keys) => keys && keys.uid === uid).sort((a, b) => (b?.revision ?? 0) - (a?.revision ?? 0))[0];
}
