// Every change that a cluster's keys go through. Making a move twice is the same as making it once.
import { generations } from '../render/trust.js';
import type { Move } from '../schemas/protocol/rotation.js';
import type { Settings } from '../schemas/protocol/scope.js';
import {
  AUTHORITY_OF,
  generationOf,
  type KeyBundle,
  type KeyGeneration,
  type KeyPart,
  type Rotation,
} from '../schemas/stored/keys.js';

const signerOf = (keys: KeyGeneration): KeyGeneration => {
  const { generation, authorities, serviceAccount, encryptionKey, encryptionGeneration } = keys;
  return { generation, authorities, serviceAccount, encryptionKey, encryptionGeneration };
};

const revised = (keys: KeyBundle, changes: Partial<KeyBundle>): KeyBundle => ({
  ...keys,
  ...changes,
  version: 2,
  revision: (keys.revision ?? 0) + 1,
});

export const nextGeneration = (keys: KeyBundle): number => Math.max(generationOf(keys), keys.lastGeneration ?? 0) + 1;

/** The parts that are not named stay as they are. */
export function withNewKeys(keys: KeyBundle, made: KeyGeneration, rotation: Omit<Rotation, 'phase'>): KeyBundle {
  const has = (part: KeyPart): boolean => rotation.parts.includes(part);
  const authorities = Object.entries(AUTHORITY_OF).map(([part, name]) => [
    name,
    (has(part as KeyPart) ? made : keys).authorities[name],
  ]);
  const next: KeyGeneration = {
    generation: nextGeneration(keys),
    authorities: Object.fromEntries(authorities) as KeyGeneration['authorities'],
    serviceAccount: (has('service-account') ? made : keys).serviceAccount,
    encryptionKey: (has('encryption') ? made : keys).encryptionKey,
    encryptionGeneration: has('encryption') ? undefined : (keys.encryptionGeneration ?? generationOf(keys)),
  };
  return revised(keys, {
    alsoTrusted: [next],
    lastGeneration: next.generation,
    rotation: { ...rotation, phase: 'trust' },
  });
}

/** The certificates of the CAs that the signing generation does not share. */
export function otherCas(keys: KeyBundle): string[] {
  const certsOf = ({ authorities }: KeyGeneration): string[] => Object.values(authorities).map(({ cert }) => cert);
  return (keys.alsoTrusted ?? []).flatMap(certsOf).filter((cert) => !certsOf(keys).includes(cert));
}

/** Any move but the first. One that does not follow from the present phase changes nothing. */
export function moved(keys: KeyBundle, move: Exclude<Move, 'trust'>, now: string): KeyBundle {
  const { rotation, alsoTrusted: [other] = [] } = keys;
  if (!rotation) return keys;
  const { phase, isAborted, settledAt } = rotation;
  const swapped = other && { ...signerOf(other), alsoTrusted: [signerOf(keys)] };
  const entering = (changes: Partial<Rotation>): Rotation => ({ ...rotation, settledAt: undefined, ...changes });
  if (move === 'settle' && !settledAt) return revised(keys, { rotation: { ...rotation, settledAt: now } });
  if (move === 'use' && phase === 'trust' && settledAt)
    return revised(keys, { ...swapped, rotation: entering({ phase: 'use', usedSince: now }) });
  // Every host trusts the old keys still, so they can sign again at once.
  if (move === 'abort' && phase !== 'drop' && !isAborted)
    return revised(keys, { ...(phase === 'use' && swapped), rotation: entering({ phase: 'use', isAborted: true }) });
  if (move === 'drop' && phase === 'use' && settledAt)
    return revised(keys, { alsoTrusted: undefined, rotation: entering({ phase: 'drop', dropped: otherCas(keys) }) });
  return move === 'end' && phase === 'drop' ? revised(keys, { rotation: undefined }) : keys;
}

/** Whether `others` trusts a key that `keys` does not. */
export function lacksKeysOf(keys: KeyBundle | undefined, others: KeyBundle | undefined): boolean {
  const secretsOf = (bundle: KeyBundle): string[] =>
    generations(bundle).flatMap(({ authorities, serviceAccount, encryptionKey }) => [
      ...Object.values(authorities).map(({ key }) => key),
      ...[serviceAccount.key, encryptionKey],
    ]);
  return (
    !!keys && !!others && keys.uid === others.uid && secretsOf(others).some((each) => !secretsOf(keys).includes(each))
  );
}

/** The API servers read the operator's EncryptionConfiguration, and so never use Slipway's key. */
export const hasOwnEncryption = ({ controlPlane }: Settings): boolean =>
  'encryption-provider-config' in controlPlane.apiServer.extraArgs;

const NAMES: Record<KeyPart, string> = {
  ca: "the cluster's CA",
  'etcd-ca': "etcd's CA",
  'front-proxy-ca': "the front proxy's CA",
  'service-account': 'the service-account key',
  encryption: 'the encryption key',
};

export const describeParts = (parts: KeyPart[]): string =>
  parts
    .map((part) => NAMES[part])
    .join(', ')
    .replace(/, (?!.*, )/, ' and ');

/** Where a rotation stands, and what can be done next. */
export function describeRotation({ parts, phase, isAborted, settledAt }: Omit<Rotation, 'by' | 'startedAt'>): string[] {
  const state = {
    trust: 'The old keys are in use, and the new ones are trusted',
    use: isAborted
      ? 'The old keys are in use again, and the new ones are still trusted'
      : 'The new keys are in use, and the old ones are still trusted',
    drop: `The ${isAborted ? 'new' : 'old'} keys are being dropped`,
  }[phase];
  const isPartway = !settledAt && phase !== 'drop';
  return [
    `The rotation of ${describeParts(parts)} is in its phase ${phase}. ${state}${isPartway ? ', though not yet on every host' : ''}.`,
    'Go on with: slipway rotate FILE',
    ...(phase === 'drop' || isAborted ? [] : ['Or go back with: slipway rotate FILE --abort']),
  ];
}
