// Bringing every Secret under the encryption key that is in use.
import { setTimeout as sleep } from 'node:timers/promises';
import { chunks } from '../../policy/turns.js';
import { encryptionKeys } from '../../render/trust.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Context } from '../context.js';
import { ask, isSuccess, mergePatch, METADATA, type Request, type Response } from '../kube/api.js';
import { listAll } from '../kube/list.js';
import { onAnyControlPlane } from '../kube/objects.js';
import type { Status } from '../kube/refusal.js';
import { read, script } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';
import { commitTo } from '../store/record.js';
import { keysOf } from '../store/state.js';

const READ_SECRETS = script('read-secret-keys');
const BATCH = 200;
/** A conflict or a busy server passes. A webhook's refusal does not. */
const ROUNDS = 5;

/** The API server writes an object that a patch leaves as it is only if another key than the first has opened it. */
function rewriting(id: string): Request {
  const [namespace = '', name = ''] = id.split('/').map(encodeURIComponent);
  return mergePatch(`/api/v1/namespaces/${namespace}/secrets/${name}`, {});
}

/** By the start of each value in etcd, since the API server's cache does not show what is stored. */
export function staleIn(lines: string[], key: string): { stale: string[]; count: number } {
  const names = lines.flatMap((line, index) => (line.startsWith('"Key"') ? [{ line, value: lines[index + 1] }] : []));
  const stale = names.filter(({ value }) => value !== `"Value" : "k8s:enc:secretbox:v1:${key}:`);
  return { stale: stale.map(({ line }) => line.split('/').slice(-2).join('/')), count: names.length };
}

async function rewrite(context: Context, remote: Remote, ids: string[]): Promise<Map<string, Response>> {
  const refused = new Map<string, Response>();
  for (const [index, batch] of chunks(ids, BATCH).entries()) {
    context.note(`rewriting Secrets: ${index * BATCH} of ${ids.length}`);
    for (const [place, response] of (await ask(context, remote, batch.map(rewriting))).entries())
      if (!isSuccess(response) && response.status !== 404) refused.set(batch[place] ?? '', response);
  }
  return refused;
}

/** Says what it has done. */
export async function rewriteSecrets(context: Context, { scope }: InputOf<'rewriteSecrets'>): Promise<string> {
  const { etcd, controlPlane } = scope.settings;
  const [{ name: key } = { name: '' }] = encryptionKeys(await keysOf(context, scope));
  const given = controlPlane.apiServer.extraArgs['etcd-prefix'];
  const prefix = `/${typeof given === 'string' ? given : 'registry'}/secrets/`.replace(/\/+/g, '/');
  return onAnyControlPlane(context, scope, async (remote) => {
    const listed = etcd.external ? await listAll(context, remote, '/api/v1/secrets', METADATA) : [];
    let left = listed.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
    let refused = new Map<string, Response>();
    for (let round = 0; ; round++) {
      const stored =
        !etcd.external &&
        staleIn((await read(context, remote, READ_SECRETS, { args: [prefix] })).lines('secrets'), key);
      if (stored) left = stored.stale;
      if (left.length === 0 && stored) return `etcd has all ${stored.count} Secrets under the key in use.`;
      if (left.length === 0)
        return `Rewrote ${listed.length} Secrets. etcd is external, so that was not checked there.`;
      if (round === ROUNDS) break;
      await sleep(round * 1000, undefined, { signal: context.signal });
      refused = await rewrite(context, remote, left);
      left = [...refused.keys()];
    }
    const more = left.length > 10 ? ` and ${left.length - 10} more` : '';
    throw new SlipwayError(
      `these Secrets could not be rewritten, and need the other key: ${left.slice(0, 10).join(', ')}${more}`,
      {
        withheld: [...refused]
          .slice(0, 10)
          .map(([id, { body }]) => `${id}: ${(body as Status).message}`)
          .join('\n'),
      },
    );
  });
}

/** etcd's history has each Secret as it was before. */
export async function compactEtcd(context: Context, request: InputOf<'compactEtcd'>): Promise<void> {
  await commitTo(context, request, ['compact']);
}
