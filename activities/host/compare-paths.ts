import { dirname } from 'node:path';
import { parse } from 'csv-parse/sync';
import { isBinaryPath, TOKENS } from '../../render/paths.js';
import { PRIVATE_MODE, type FileResource, type Resource } from '../../render/resource.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { PathState } from '../../schemas/stored/host.js';
import type { Artifact } from '../artifacts/index.js';
import type { Change } from '../remote/change.js';
import { escaped, sha256, writeFile, type Operation } from '../remote/commit.js';
import { unifiedDiff, entryChanges } from '../remote/diff.js';
import type { Observation } from './observe.js';

export type Of<Kind extends Resource['kind']> = Extract<Resource, { kind: Kind }>;

const ROOT = '0:0';
const octal = (mode = 0): string => mode.toString(8);

/** Whether `actual` is all that `wanted` says. */
export function satisfies(actual: PathState, wanted: PathState): boolean {
  return (['type', 'mode', 'owner', 'digest'] as const).every(
    (key) => wanted[key] === undefined || actual[key] === wanted[key],
  );
}

export function tokenRows(text = ''): string[][] {
  return parse(text, { relax_column_count: true, relax_quotes: true, skip_records_with_error: true });
}

function byUser(text: string): Map<string, string> {
  const users = new Map<string, string>();
  for (const row of tokenRows(text)) users.set(`user ${row[1]}`, `${users.get(`user ${row[1]}`) ?? ''}${row.join()}`);
  return users;
}

function replacement(seen: Observation, path: string, after: PathState, operation: Operation): Change[] {
  const before = seen.path(path);
  if (satisfies(before, after)) return [];
  if (before.type !== 'absent' && (before.type === 'directory') !== (after.type === 'directory')) {
    throw new SlipwayError(`${path} is a ${before.type}, where Slipway needs a ${after.type}. Move it away.`, {
      check: 'safeguards',
    });
  }
  const reasons = [
    before.type === after.type && before.mode !== after.mode && `mode ${octal(before.mode)} to ${octal(after.mode)}`,
    before.owner && after.owner && before.owner !== after.owner && `owner ${before.owner} to ${after.owner}`,
  ];
  return [
    {
      action: before.type === 'absent' ? 'create' : 'update',
      subject: after.type === 'directory' ? `${path}/` : path,
      why: reasons.filter(Boolean).join(', '),
      fingerprint: JSON.stringify([before, after]),
      operations: [operation],
      undo: [{ kind: 'path', path, before, after }],
    },
  ];
}

function groupId(seen: Observation, { path, group }: FileResource): string {
  const id = group === undefined ? '0' : seen.groupId(group);
  if (id !== undefined) return id;
  throw new SlipwayError(`there is no group ${group} to own ${path}. Create it, or install what brings it.`, {
    check: 'inputs',
  });
}

export function compareFile(seen: Observation, resource: FileResource, why?: string): Change[] {
  const { path, mode, content, group } = resource;
  const owner = `0:${groupId(seen, resource)}`;
  const after: PathState = { type: 'file', mode, owner, digest: sha256(content) };
  const write: Operation = group
    ? ['file', path, `${octal(mode)} ${owner}`, escaped(content)]
    : writeFile(path, content, mode);
  return replacement(seen, path, after, write).map((change) => {
    const old = seen.output.text(path) ?? '';
    const { mode: oldMode = mode, type } = seen.path(path);
    const isOurs = type === 'absent' || seen.inventory.paths.includes(path);
    const isPublic = [mode, oldMode].every((bits) => bits & 0o004 || (bits === PRIVATE_MODE && isOurs));
    if (why || old === content) return { ...change, why: why ?? change.why };
    if (isPublic) return { ...change, diff: content.startsWith('-----BEGIN') ? undefined : unifiedDiff(old, content) };
    return { ...change, why: (path === TOKENS && entryChanges(byUser(old), byUser(content))) || 'secret' };
  });
}

export function compareLog(seen: Observation, path: string): Change[] {
  return seen.path(path).type === 'absent' ? replacement(seen, path, { type: 'file' }, writeFile(path, '', 0o644)) : [];
}

export function compareDirectory(seen: Observation, { path, mode, ifAbsent }: Of<'directory'>): Change[] {
  if (ifAbsent && seen.path(path).type === 'directory') return [];
  return replacement(seen, path, { type: 'directory', mode }, ['directory', path, octal(mode)]);
}

export function compareLink(seen: Observation, { path, target, ifAbsent }: Of<'link'>): Change[] {
  if (ifAbsent && seen.path(path).type !== 'absent') return [];
  const changes = replacement(seen, path, { type: 'link', digest: target }, ['link', path, target]);
  return changes.map((change) => ({ ...change, why: `link to ${target}` }));
}

export function compareBinary(seen: Observation, path: string, artifact: Artifact): Change[] {
  const after: PathState = { type: 'file', mode: 0o755, owner: ROOT, digest: artifact.sha256 };
  const changes = replacement(seen, path, after, ['binary', path, artifact.sha256]);
  return changes.map((change) => ({ ...change, upload: artifact }));
}

export function compareAbsent(seen: Observation, path: string): Change[] {
  const before = seen.path(path);
  if (before.type === 'absent' || before.type === 'directory') return [];
  const undo: Change['undo'] = [{ kind: 'path', path, before, after: { type: 'absent' } }];
  const operations: Operation[] = [['remove', path]];
  // A version's directory goes with the last of its programs.
  if (isBinaryPath(path)) operations.push(['remove_directory', dirname(path)]);
  return [{ action: 'remove', subject: path, fingerprint: before.digest, operations, undo }];
}
