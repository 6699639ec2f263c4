import { mkdir, open, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, extname, join } from 'node:path';
import { InputError } from '../schemas/failure.js';

/** The directory of secrets, from that of the cluster file. */
export const secretsDirectory = (out: string): string => `./${basename(out, extname(out))}.secrets`;

/** Writes all or nothing, and replaces nothing. Gives the paths of the secrets. */
export async function writeWithSecrets(out: string, text: string, secrets: Map<string, string>): Promise<string[]> {
  const directory = join(dirname(out), secretsDirectory(out));
  const made: string[] = [];
  try {
    await mkdir(dirname(out), { recursive: true });
    await (await open(out, 'wx')).close();
    made.push(out);
    if (secrets.size > 0) {
      await mkdir(directory, { mode: 0o700 });
      made.push(directory);
      // The cluster file belongs in version control, and these do not.
      for (const [name, content] of [['.gitignore', '*\n'] as const, ...secrets]) {
        await writeFile(join(directory, name), content, { mode: 0o600 });
      }
    }
    await writeFile(out, text);
  } catch (error) {
    await Promise.all(made.map((path) => rm(path, { recursive: true, force: true })));
    const { code, path = out } = error as NodeJS.ErrnoException;
    throw new InputError(
      code === 'EEXIST'
        ? `${path} exists, and Slipway replaces no file of yours. Move it away, or choose another --out.`
        : `Cannot write ${path} (${code}).`,
    );
  }
  return [...secrets.keys()].map((name) => join(directory, name));
}
