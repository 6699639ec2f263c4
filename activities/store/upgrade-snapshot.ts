// The snapshot that an upgrade leaves on each control plane opens only with the keys of its day. Once a rotation has
// dropped those, they lie beside it sealed by the present encryption key, so that no disk has them in the clear.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { encryptionKeys, generations } from '../../render/trust.js';
import { storedKeys, type KeyBundle, type KeyGeneration } from '../../schemas/stored/keys.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import { writeFile, type Operation } from '../remote/commit.js';
import { read, script, STATE, type Output } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';

export const UPGRADE_SNAPSHOT = `${STATE}/snapshots/before-upgrade`;
export const SNAPSHOT_SCRIPT = script('snapshot');

const [PLAIN, SEALED] = [`${UPGRADE_SNAPSHOT}/keys.json`, `${UPGRADE_SNAPSHOT}/keys.sealed`];
const CIPHER = 'aes-256-gcm';

const sealingKey = ({ encryptionKey }: KeyGeneration): Buffer =>
  Buffer.from(hkdfSync('sha256', encryptionKey, '', 'the keys of a snapshot', 32));

/** The nonce, the text and its tag, each in base64, with dots between. */
function seal(text: string, keys: KeyGeneration): string {
  const nonce = randomBytes(12);
  const cipher = createCipheriv(CIPHER, sealingKey(keys), nonce);
  const sealed = Buffer.concat([cipher.update(text), cipher.final()]);
  return [nonce, sealed, cipher.getAuthTag()].map((part) => part.toString('base64')).join('.');
}

function unseal(text: string, keys: KeyGeneration): string | undefined {
  const [nonce = '', sealed = '', tag = ''] = text.split('.');
  try {
    const cipher = createDecipheriv(CIPHER, sealingKey(keys), Buffer.from(nonce, 'base64'));
    return cipher.setAuthTag(Buffer.from(tag, 'base64')).update(sealed, 'base64', 'utf8') + cipher.final('utf8');
  } catch {
    return undefined;
  }
}

export const readSnapshot = (context: Context, remote: Remote): Promise<Output> =>
  read(context, remote, SNAPSHOT_SCRIPT, { args: ['saved', UPGRADE_SNAPSHOT] });

/** One that release 0.1.0 took has no keys beside it until they first change. Undefined if `present` cannot unseal them. */
export function keysOfSnapshot(
  context: Context,
  output: Output,
  present: KeyBundle | undefined,
): KeyBundle | undefined {
  const [plain, sealed] = [output.text(PLAIN), output.text(SEALED)];
  if (plain === undefined && sealed === undefined) return present;
  const text = plain ?? (present && generations(present).flatMap((each) => unseal(sealed ?? '', each) ?? [])[0]);
  const keys = text === undefined ? undefined : parseStored(storedKeys, PLAIN, text);
  for (const { secret } of keys ? encryptionKeys(keys) : []) context.tools.redactor.add(secret);
  return keys;
}

/** What leaves the keys of the host's snapshot, if it has one, sealed by the generation that signs in `present`. */
export async function sealingSnapshot(context: Context, remote: Remote, present: KeyBundle): Promise<Operation[]> {
  const output = await readSnapshot(context, remote);
  const keys = output.text('time') === undefined ? undefined : keysOfSnapshot(context, output, present);
  return keys ? [writeFile(SEALED, seal(JSON.stringify(keys), present)), ['remove', PLAIN]] : [];
}
