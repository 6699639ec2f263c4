// The CAs that the API servers publish for aggregated servers, the controller manager and the scheduler.
import { setTimeout as sleep } from 'node:timers/promises';
import { trustedCas } from '../../render/trust.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Context } from '../context.js';
import { ask, get, mergePatch } from '../kube/api.js';
import { onAnyControlPlane } from '../kube/objects.js';
import { fingerprintsIn } from '../pki/index.js';
import { keysOf } from '../store/state.js';

const PATH = '/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication';
const FIELDS = { 'client-ca-file': 'cluster', 'requestheader-client-ca-file': 'front-proxy' } as const;

/** Waits until each trusted CA is there, and takes out those that were dropped, since an API server only ever adds. */
export async function publishTrust(context: Context, { scope }: InputOf<'publishTrust'>): Promise<void> {
  const keys = await keysOf(context, scope);
  const dropped = fingerprintsIn(keys.rotation?.dropped?.join('') ?? '');
  const kept = (pem = ''): string =>
    pem
      .split(/(?=-----BEGIN)/)
      .filter((block) => !dropped.includes(fingerprintsIn(block)[0] ?? ''))
      .join('');
  const deadline = Date.now() + scope.settings.run.readyTimeoutSeconds * 1000;
  await onAnyControlPlane(context, scope, async (remote) => {
    for (; Date.now() < deadline; await sleep(1000, undefined, { signal: context.signal })) {
      const [found] = await ask(context, remote, [get(PATH)]);
      const { data = {} } = found?.body as { data?: Record<string, string> };
      const stale = Object.keys(FIELDS).filter((field) => kept(data[field]) !== (data[field] ?? ''));
      const isWhole = Object.entries(FIELDS).every(([field, authority]) =>
        fingerprintsIn(trustedCas(keys, authority)).every((each) => fingerprintsIn(data[field] ?? '').includes(each)),
      );
      if (isWhole && stale.length === 0) return;
      const patch = { data: Object.fromEntries(stale.map((field) => [field, kept(data[field])])) };
      if (stale.length > 0) await ask(context, remote, [mergePatch(PATH, patch)]);
    }
    throw new SlipwayError(
      "kube-system/extension-apiserver-authentication does not have just the cluster's CAs. Look for an API server with other flags.",
    );
  });
}
