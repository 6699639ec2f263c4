// Reading where a rotation stands, and writing its next phase to the control planes.
import { describeParts, hasOwnEncryption, moved, nextGeneration, withNewKeys } from '../../policy/rotation.js';
import { file, SECRET_MODE } from '../../render/resource.js';
import { trustedCas } from '../../render/trust.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { RotationState } from '../../schemas/protocol/rotation.js';
import type { Settings } from '../../schemas/protocol/scope.js';
import { KEY_PARTS, type KeyBundle, type KeyPair, type KeyPart } from '../../schemas/stored/keys.js';
import type { Context } from '../context.js';
import { compareFile } from '../host/compare-paths.js';
import { observe } from '../host/observe.js';
import { canCrossSign, createBundle, crossSign, fingerprintsIn, readAuthority } from '../pki/index.js';
import { journalled } from '../remote/journal.js';
import { resolveCluster } from '../secrets/resolve.js';
import { claimOf, commitTo, tokenOf } from '../store/record.js';
import { builtState, KEYS, readStored, requireAnswers } from '../store/state.js';
import { sealingSnapshot } from '../store/upgrade-snapshot.js';

/** Whether the file's `pki.ca` is one that the cluster trusts already. Undefined if it has none, or preflight will refuse it. */
async function isKnownCa(context: Context, { pki }: Settings, keys: KeyBundle): Promise<boolean | undefined> {
  const read = async ({ cert, key }: NonNullable<typeof pki.ca>): Promise<KeyPair> =>
    readAuthority({ cert: await context.tools.read(cert), key: await context.tools.read(key) });
  const given = pki.ca && (await read(pki.ca).catch(() => undefined));
  return given && fingerprintsIn(trustedCas(keys, 'cluster')).includes(fingerprintsIn(given.cert)[0] ?? '');
}

function foreignParts(spec: Settings): KeyPart[] {
  return [
    ...(spec.etcd.external ? ['etcd-ca' as const] : []),
    ...(hasOwnEncryption(spec) ? ['encryption' as const] : []),
  ];
}

function refusalsToBegin(
  parts: KeyPart[],
  { spec, abort }: InputOf<'findRotation'>,
  isKnown?: boolean,
): (string | false)[] {
  if (abort) return ['no rotation has begun, so there is none to abort.'];
  return [
    parts.includes('etcd-ca') && !!spec.etcd.external && "etcd is external, so its CA is not Slipway's to replace.",
    parts.includes('encryption') &&
      hasOwnEncryption(spec) &&
      "the file has an encryption-provider-config of its own, so its keys are not Slipway's to replace.",
    parts.includes('ca') &&
      isKnown === true &&
      'pki.ca is the present CA. Put the new one there, or remove pki.ca to have one made, or leave ca out of --keys.',
    !parts.includes('ca') && isKnown === false && 'pki.ca is a new CA, and --keys leaves ca out. Add it.',
  ];
}

export async function findRotation(context: Context, request: InputOf<'findRotation'>): Promise<RotationState> {
  const { spec, parts: named, abort } = request;
  const { keys } = await builtState(context, spec);
  if (!keys) throw new SlipwayError(`no control-plane host that answers has the keys of ${spec.name}.`);
  const { rotation } = keys;
  const all = KEY_PARTS.filter((part) => named?.includes(part) ?? !foreignParts(spec).includes(part));
  const { parts = all, phase, settledAt, isAborted } = rotation ?? {};
  const isKnown = await isKnownCa(context, spec, keys);
  const refusals = rotation
    ? [
        !!named &&
          all.join() !== parts.join() &&
          `a rotation of ${describeParts(parts)} has begun. Finish it first, without --keys.`,
        abort &&
          phase === 'drop' &&
          !isAborted &&
          'the old keys have been dropped, so there is no way back but a restore.',
        isKnown === false && !isAborted && 'pki.ca is neither the old CA nor the new one. Finish this rotation first.',
      ]
    : refusalsToBegin(parts, request, isKnown);
  return {
    ...{ parts, phase, settledAt, isAborted },
    lacksCrossSigning: parts.includes('ca') && !canCrossSign(keys.authorities.cluster),
    problems: refusals.flatMap((message) => (message ? [{ check: 'safeguards', message }] : [])),
  };
}

async function begun(context: Context, { scope, parts, by }: InputOf<'moveKeys'>, keys: KeyBundle): Promise<KeyBundle> {
  if (keys.rotation) return keys;
  const { pki, name } = await resolveCluster(scope.settings, context.tools.read, { pins: claimOf(scope).pins, keys });
  // Under another name, or programs would take one CA's certificates for the other's.
  const made = await createBundle(keys.uid, `${name}-${nextGeneration(keys)}`, pki.ca);
  const { cluster } = made.authorities;
  if (canCrossSign(keys.authorities.cluster)) cluster.cross = await crossSign(cluster, keys.authorities.cluster);
  return withNewKeys(keys, made, { parts, by, startedAt: new Date().toISOString() });
}

/**
 * Every control plane must take it. The newest copy counts, so an attempt that dies halfway has made the move, and the
 * next hands it round. A move that gives the hosts work is journalled, and so is undone along with that work.
 */
export async function moveKeys(context: Context, request: InputOf<'moveKeys'>): Promise<void> {
  const { scope, move } = request;
  const state = await readStored(context, scope.settings, scope.controlPlanes);
  requireAnswers({ ...state, copies: [] }, 0);
  const { keys } = state;
  if (!keys) throw new SlipwayError("no control-plane host has the cluster's keys any more.");
  const next = move === 'trust' ? await begun(context, request, keys) : moved(keys, move, new Date().toISOString());
  const each = async (work: (host: (typeof scope.controlPlanes)[number]) => Promise<unknown>): Promise<void> => {
    for (const host of scope.controlPlanes) await work(host);
  };
  // On every host before the first has the new file, since the snapshots may be sealed by a key that it lacks.
  if (next !== keys && (move === 'trust' || move === 'drop'))
    await each(async (host) => {
      const operations = await sealingSnapshot(context, await context.tools.connect(scope.settings, host), keys);
      if (operations.length > 0) await commitTo(context, { ...request, host }, ...operations);
    });
  await each(async (host) => {
    const remote = await context.tools.connect(scope.settings, host);
    const seen = await observe(context, remote, [`content\t${KEYS}`], 'settled', { health: [], images: false });
    const changes = compareFile(seen, file(KEYS, JSON.stringify(next), SECRET_MODE));
    const isFinal = move === 'settle' || move === 'end';
    const operations = isFinal
      ? changes.flatMap((change) => change.operations)
      : journalled(tokenOf(context, request), 'keys', changes);
    await commitTo(context, { ...request, host }, ...operations);
  });
}

/** The journals have the old keys, as the files that an undo would put back. */
export async function forgetOldKeys(context: Context, request: InputOf<'forgetOldKeys'>): Promise<void> {
  await commitTo(context, request, ['forget_all']);
}

export async function restartKubelet(context: Context, request: InputOf<'restartKubelet'>): Promise<void> {
  const seconds = request.scope.settings.run.readyTimeoutSeconds;
  await commitTo(context, request, ['restart_if_running', 'kubelet'], ['await', 'kubelet', seconds]);
}
