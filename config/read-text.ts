import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { isUtf8 } from 'node:buffer';
import { LIMITS } from '../schemas/cluster/limits.js';
import { fault, type Fault } from '../schemas/issues.js';
import { refusal, START } from './problem.js';

const UNREADABLE: Record<string, Fault> = {
  ENOENT: fault('the file does not exist', 'Check the path.'),
  EISDIR: fault('this is a directory', 'Name the file itself.'),
  EACCES: fault('the file may not be read by this user', 'Check its permissions.'),
};

export async function readText(file: string): Promise<string> {
  // A stream, so that a pipe works and a huge file is not read to its end.
  const bytes = await buffer(createReadStream(file, { end: LIMITS.fileBytes })).catch(
    ({ code = 'unknown error' }: NodeJS.ErrnoException) => {
      throw refusal(file, START, UNREADABLE[code] ?? fault(`the file cannot be read (${code})`, 'Check the path.'));
    },
  );
  if (bytes.length > LIMITS.fileBytes) {
    const message = `the file is larger than ${LIMITS.fileBytes / 2 ** 20} MiB`;
    throw refusal(file, START, fault(message, 'Move what hosts share into groups, and long values into files.'));
  }
  // UTF-16 with no byte-order mark passes as UTF-8 with a NUL after each letter.
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw refusal(file, START, fault('the file is not UTF-8 text', 'Save it as UTF-8, not UTF-16 or a code page.'));
  }
  // YAML counts a lone CR as a line break, but the parser does not.
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
}
