import type { KubeObject } from '../../render/object.js';
import type { Context } from '../context.js';
import { ask, get, isSuccess, silence, type Server } from './api.js';

const PAGE = 500;

/** Every object of a collection, a page at a time. */
export async function listAll<Item = KubeObject>(
  context: Context,
  remote: Server,
  path: string,
  accept?: string,
): Promise<Item[]> {
  const all: Item[] = [];
  for (let next: string | undefined = ''; next !== undefined;) {
    const query = `${path.includes('?') ? '&' : '?'}limit=${PAGE}&continue=${encodeURIComponent(next)}`;
    const [response] = await ask(context, remote, [get(path + query, accept)]);
    if (!response || !isSuccess(response)) throw silence(remote);
    const { items, metadata } = response.body as { items: Item[] | null; metadata: { continue?: string } };
    all.push(...(items ?? []));
    next = metadata.continue || undefined;
  }
  return all;
}
