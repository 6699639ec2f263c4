// The forms that a pillar comes in: an .sls file, a reclass class or node, or what pillar.items prints.
import { fault, type Fault } from '../../schemas/issues.js';
import { ClusterFileError, problemAt, refusal, START } from '../problem.js';
import { readText } from '../read-text.js';
import { entryAt, parseTree, type Entry, type Mapping } from '../tree.js';
import { leavesOf } from './entry.js';
import { Key } from './key.js';
import type { Report } from './report.js';
import { SALTBASE_KEYS } from './saltbase.js';

/** One file's data, or one minion's part of it. */
export interface Layer {
  data: Mapping;
  form: 'sls' | 'reclass' | 'rendered';
  /** Unset for data that every minion shares. */
  minion?: string | undefined;
}

const JINJA = /\{[{%#]/;
const UNRENDERED = fault(
  'this is Jinja, which only Salt can render',
  'Import the output of "salt-call pillar.items --out=yaml", or of "salt-call slsutil.renderer FILE --out=yaml".',
);
const AS_YAML = 'Run the Salt command again with --out=yaml.';

/** What text that is not YAML may be instead, by the first line that gives it away. */
const MISTAKES: [RegExp, Fault][] = [
  [/^ +(\x1b\[[\d;]*m)?-{10}/m, fault("this is Salt's output for people, which cannot be read back", AS_YAML)],
  [/^\}\n\{/m, fault('this is one JSON document for each minion', AS_YAML)],
  [/^(?! *#).*\{[{%#]/m, UNRENDERED],
];

export function parseEntry(file: string, text: string): Entry {
  try {
    const { tree, problems } = parseTree(file, text);
    if (problems.length > 0) throw new ClusterFileError(problems);
    return tree;
  } catch (error) {
    for (const [pattern, found] of MISTAKES) {
      const index = text.search(pattern);
      if (index >= 0) throw refusal(file, { line: text.slice(0, index).split('\n').length, column: 1 }, found);
    }
    throw error;
  }
}

function parseMapping(file: string, text: string, what: string): Mapping {
  const entry = parseEntry(file, text);
  if (entry.kind === 'mapping') return entry;
  const message = entry.kind === 'scalar' && !entry.text ? 'the file is empty' : 'the file is not a mapping of keys';
  throw refusal(file, START, fault(message, `Give a file that holds ${what}.`));
}

function isPillar(entry: Entry): boolean {
  return ['kubernetes', '_errors', ...SALTBASE_KEYS].some((key) => entryAt(entry, [key]));
}

/** Jinja inside a value is still valid YAML. */
function refuseJinja(data: Mapping): void {
  for (const [path, leaf] of leavesOf(data, [])) {
    if (!JINJA.test(`${path.join()}\n${leaf.kind === 'scalar' ? leaf.text : ''}`)) continue;
    throw new ClusterFileError([problemAt(leaf, path, UNRENDERED)]);
  }
}

/** salt-call names every minion `local`, so the pillar itself must say which one it is. */
function localName(data: Mapping): string | undefined {
  const name = ['master', 'pool'].map((role) => entryAt(data, ['kubernetes', role, 'host', 'name'])).find(Boolean);
  return name?.kind === 'scalar' ? name.text : undefined;
}

function minionLayers(root: Key, { entries }: Mapping): Layer[] {
  return root.entries().flatMap((key): Layer[] => {
    const data = entries.get(key.name);
    if (data?.kind !== 'mapping') key.translate('gave no pillar, so this minion is not among the hosts.');
    if (data?.kind !== 'mapping' || !isPillar(data)) return [];
    if (key.at('_errors').exists) key.at('_errors').refuse('Salt could not render this pillar', 'Mend it first.');
    return [{ data, form: 'rendered', minion: key.name === 'local' ? localName(data) : key.name }];
  });
}

export async function readLayers(file: string, report: Report): Promise<Layer[]> {
  const text = await readText(file);
  const data = parseMapping(file, text, 'a pillar');
  const root = new Key(report, data, [], data);
  for (const list of [root.at('include'), root.at('classes')]) {
    list.translate('is not followed. Give those files too, before this one, if they set anything of Kubernetes.');
  }

  const parameters = entryAt(data, ['parameters']);
  const isReclass = parameters?.kind === 'mapping';
  if (isReclass || (!isPillar(data) && [...data.entries].some(([key, each]) => key !== '_param' && isPillar(each)))) {
    const layers: Layer[] = isReclass ? [{ data: parameters, form: 'reclass' }] : minionLayers(root, data);
    const taken = new Set<Entry>(layers.map((layer) => layer.data));
    report.sweep({ ...data, entries: new Map([...data.entries].filter(([, each]) => !taken.has(each))) }, []);
    return layers;
  }
  // A first line such as #!yaml names the renderers, in place of jinja|yaml.
  if (!/^#!(?!.*jinja)/.test(text)) refuseJinja(data);
  return [{ data, form: 'sls' }];
}

/** A grains file, a minion's configuration, or what grains.items prints, of which the first minion's is taken. */
export async function readGrains(file: string, report: Report): Promise<Entry> {
  const data = parseMapping(file, await readText(file), 'grains');
  const inner = [...data.entries.values()];
  const isOutput = inner.every((each) => each.kind === 'mapping');
  const grains = entryAt(data, ['grains']) ?? (isOutput ? inner[0] : undefined) ?? data;
  for (const [name, each] of grains === data ? [] : data.entries) if (each !== grains) report.leaveOut(each, [name]);
  return grains;
}
