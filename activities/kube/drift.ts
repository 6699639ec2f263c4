import { isDeepStrictEqual } from 'node:util';
import type { Context } from '../context.js';
import { runScript, script } from '../remote/script.js';
import type { ObjectChange } from './change.js';
import { asStream, find, objectsPrinted, type LiveObjects } from './objects.js';
import { contentOf } from './writes.js';

const TRY_OBJECTS = script('try-objects');

/**
 * Drops the changes that would change nothing. An object may differ from what was applied only because the server
 * respells `0.5` as `500m`, or a webhook adds to it, and only the server can tell that from drift.
 */
export async function withoutEchoes(
  context: Context,
  live: LiveObjects,
  changes: ObjectChange[],
): Promise<ObjectChange[]> {
  const doubtful = changes.flatMap(({ object, unless }) => (unless ? [object] : []));
  if (doubtful.length === 0) return changes;
  const tried = objectsPrinted(await runScript(context, live.remote, TRY_OBJECTS, { stdin: asStream(doubtful) }));
  return changes.flatMap((change) => {
    const [now, then] = [live.objects, tried].map((objects) => find(objects, change.object));
    return change.unless && now && then && isDeepStrictEqual(contentOf(now), contentOf(then))
      ? change.unless
      : [change];
  });
}
