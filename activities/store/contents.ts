// Keyed digests of what a file refers to, by which runs from different checkouts are compared.
import { access, readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { list } from 'tar';
import { canonical, partsOf, sourcesOf, successors, type Source } from '../../policy/fields.js';
import { isMapping } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { Content, Contents } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { keyedDigest } from '../secrets/resolve.js';
import { documentsIn } from '../yaml.js';

/** An object of a manifest, a file of a chart, or the whole of a text, which has no name. */
interface Item {
  name: string;
  whole: string;
  parts: [part: string, value: string][];
}

/** What version control and editors leave in one checkout and not in another. */
const STRAY = /(^|\/)\.(git\w*|hg|svn|idea|vscode|DS_Store)(\/|$)|(~|\.(swp|bak|tmp|orig))$/;

function textItem(name: string, text: string): Item {
  const lines = text.split(/\r?\n/);
  return { name, whole: lines.join('\n'), parts: lines.length > 1 ? successors(lines) : [] };
}

const dataItem = (name: string, data: unknown): Item => ({ name, whole: canonical(data), parts: partsOf(data) });

async function documents(text: string): Promise<unknown[]> {
  const found: unknown[] = [];
  for await (const document of documentsIn(text)) found.push(document);
  return found;
}

async function valuesItem(name: string, text: string): Promise<Item> {
  return dataItem(name, { ...(await documents(text)) });
}

function objectItems(document: unknown): Item[] {
  if (isMapping(document) && String(document.kind).endsWith('List') && Array.isArray(document.items))
    return document.items.flatMap(objectItems);
  const { kind, metadata, ...body } = document as KubeObject;
  const { name, namespace, ...marks } = metadata;
  return [
    dataItem(`${kind} ${namespace ? `${namespace}/` : ''}${name}`, {
      ...body,
      ...(Object.keys(marks).length > 0 && { metadata: marks }),
    }),
  ];
}

async function filesUnder(root: string, name = ''): Promise<[string, Buffer][]> {
  const path = join(root, name);
  const found = await stat(path);
  if (!found.isDirectory()) return found.isFile() ? [[name, await readFile(path)]] : [];
  const files: [string, Buffer][] = [];
  for (const entry of await readdir(path))
    if (!STRAY.test(entry)) files.push(...(await filesUnder(root, join(name, entry))));
  return files;
}

/** Packing a chart again changes the archive's bytes, though no file in it. */
async function filesIn(archive: string): Promise<[string, Buffer][]> {
  const files: Promise<[string, Buffer]>[] = [];
  await list({
    file: archive,
    onReadEntry(entry) {
      const name = entry.path.replace(/^[^/]*\//, '');
      if (entry.type === 'File' && !STRAY.test(name)) files.push(entry.concat().then((bytes) => [name, bytes]));
    },
  });
  return Promise.all(files);
}

async function chartItems({ tools }: Context, path: string): Promise<Item[]> {
  await tools.allowed(path);
  const isArchive = (await stat(path)).isFile();
  // A mistyped path may be that of a whole disk.
  if (!isArchive) await access(join(path, 'Chart.yaml'));
  const files = await (isArchive ? filesIn(path) : filesUnder(path));
  return Promise.all(
    files.map(async ([name, bytes]) => {
      if (name === 'values.yaml' || name === 'Chart.yaml') return valuesItem(name, bytes.toString());
      return textItem(name, bytes.toString(bytes.includes(0) ? 'base64' : 'latin1'));
    }),
  );
}

async function itemsAt(context: Context, field: string, location: Source['location']): Promise<Item[]> {
  if ('chart' in location) return chartItems(context, location.chart);
  const text = await context.tools.peek(location);
  if (field.startsWith('addons.manifests[')) return (await documents(text)).flatMap(objectItems);
  return [/\.valuesFrom\[\d+\]$/.test(field) ? await valuesItem('', text) : textItem('', text)];
}

function digested(items: Item[], field: string, keys: KeyBundle): Content {
  const digest = (length: number, ...texts: string[]): string => keyedDigest(keys, field, ...texts).slice(0, length);
  const entries = items.map(({ name, whole, parts }) => {
    const hidden = parts.map(([part, value]) => [part.charAt(0) + digest(8, name, part), digest(8, name, part, value)]);
    return [
      name,
      { digest: digest(16, name, whole), parts: Object.fromEntries(hidden) as Record<string, string> },
    ] as const;
  });
  return { digest: digest(16, ...entries.map(([, item]) => item.digest).sort()), items: Object.fromEntries(entries) };
}

/** What is behind each of the spec's sources now. One that cannot be read is left out, and preflight says why. */
export async function contentsOf(context: Context, spec: ClusterSpec, keys: KeyBundle): Promise<Contents> {
  const contents: Contents = {};
  for (const [field, location] of sourcesOf(spec)) {
    const items = await itemsAt(context, field, location).catch(() => undefined);
    if (items) contents[field] = digested(items, field, keys);
  }
  return contents;
}
