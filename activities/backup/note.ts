// The note of the last backup. A backup claims nothing, so it may not write the record, and has a file of its own.
import { backupNote, type BackupNote } from '../../schemas/stored/backup.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import { sha256 } from '../remote/commit.js';
import { read, script, STATE, type Output } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';

const PATH = `${STATE}/last-backup.json`;
const NOTE_BACKUP = script('note-backup');

/** A host that does not take the note is no reason to fail a backup that is whole. */
export async function noteBackup(context: Context, remotes: Remote[], note: BackupNote): Promise<void> {
  const stdin = JSON.stringify(note);
  await Promise.allSettled(
    remotes.map((remote) => read(context, remote, NOTE_BACKUP, { args: [sha256(stdin)], stdin })),
  );
}

export function backupNoteIn(output: Output): BackupNote | undefined {
  const text = output.text(PATH);
  return text === undefined ? undefined : parseStored(backupNote, PATH, text);
}
