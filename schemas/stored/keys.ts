import { z } from 'zod';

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
const authority = z.object({ cert: z.string(), key: z.string(), chain: z.string() });

/** The keys that a rotation replaces. */
const keyGeneration = z.object({
  /** Unset in the first. A number is never used again, since it names the encryption key in what etcd holds. */
  generation: z.int().positive().optional(),
  authorities: z.object({ cluster: authority, etcd: authority, 'front-proxy': authority }),
  serviceAccount: z.object({ key: z.string(), publicKey: z.string() }),
  /** 32 bytes in base64: encrypts Secrets in etcd. */
  encryptionKey: z.string(),
});

export type KeyGeneration = z.infer<typeof keyGeneration>;

export const generationOf = ({ generation = 1 }: KeyGeneration): number => generation;

/** A cluster's root secrets, as stored on each control-plane host. The generation at the top signs and encrypts. */
export const storedKeys = keyGeneration
  .extend({
    /** 2 once there has been a second generation, so that a Slipway which knows of one alone refuses the file. */
    version: z.literal([1, 2]),
    uid: z.string(),
    /** 32 bytes in base64: keys the digests of secret text that leave the hosts. */
    digestKey: z.string(),
    /** Counts the changes to this file. */
    revision: z.int().optional(),
    /** The generations that are trusted, and decrypt, but do not sign: the next or the last. */
    alsoTrusted: z.array(keyGeneration).optional(),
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
