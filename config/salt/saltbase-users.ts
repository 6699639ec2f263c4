// Saltbase kept its users in files beside the states, not in the pillar.
import { parse } from 'csv-parse/sync';
import { fault } from '../../schemas/issues.js';
import { refusal } from '../problem.js';
import { ABAC_FILE } from './abac.js';
import { servedFile, type Context } from './context.js';
import { Key } from './key.js';
import { importAccess, type User } from './users.js';

const FILES = { token: 'kube-apiserver/known_tokens.csv', password: 'kube-apiserver/basic_auth.csv' } as const;

interface Row {
  record: string[];
  info: { lines: number };
}

async function usersIn(context: Context, kind: User['kind']): Promise<User[]> {
  const served = await servedFile(context, FILES[kind]);
  if (!served) return [];
  const { file, text } = served;
  const malformed = (line: number): Error =>
    refusal(file, { line, column: 1 }, fault('this line is not a user', `Write ${kind},user,uid[,"group,group"].`));
  let rows: Row[];
  try {
    rows = parse(text, { info: true, relax_column_count: true, skip_empty_lines: true }) as unknown as Row[];
  } catch (error) {
    // The parser's message would quote a secret.
    throw malformed((error as { lines?: number }).lines ?? 1);
  }
  return rows.map(({ record: [secret, name, uid, groups = ''], info: { lines: line } }) => {
    if (!secret || !name || uid === undefined) throw malformed(line);
    const source = new Key(context.report, undefined, [kind], { file, at: { line, column: 1 } });
    return { kind, secret, name, uid: uid || undefined, groups: groups.split(',').filter(Boolean), source };
  });
}

/** `modes` is the pillar's own --authorization-mode, if it has one. */
export async function importSaltbaseUsers(context: Context, modes: string[] | undefined, source: Key): Promise<void> {
  const users = [...(await usersIn(context, 'token')), ...(await usersIn(context, 'password'))];
  if (users.length === 0) {
    context.report.warnings.add(
      `Saltbase's users are in no pillar, and all lose their access. Give a --file-root that has ${FILES.token}.`,
    );
  }
  const implied = (await servedFile(context, ABAC_FILE)) ? ['ABAC'] : [];
  await importAccess(context, users, { modes: modes ?? implied, source, granted: [], admins: ['admin'] });
}
