// From the Temporal worker to a host's stage, from which a commit takes each file by its SHA-256.
import { createReadStream, type ReadStream } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { lasting, mebibytes } from '../../policy/words.js';
import { compressed } from '../artifacts/compressed.js';
import type { Artifact } from '../artifacts/index.js';
import type { Context } from '../context.js';
import type { Remote } from '../ssh/index.js';
import { failure } from './commit.js';
import { runScript, script } from './script.js';

const UPLOAD = script('staging', 'upload');
const NOTE_MS = 3000;

/** Counts the bytes of uploads that share a link. */
export class Meter {
  private readonly files: { size: number; stream?: ReadStream }[] = [];
  private since: number | undefined;

  /** Gives what opens the file. */
  add(path: string, size: number): () => Readable {
    const file: (typeof this.files)[number] = { size };
    this.files.push(file);
    return () => {
      this.since ??= Date.now();
      return (file.stream = createReadStream(path));
    };
  }

  get text(): string | undefined {
    const total = this.files.reduce((sum, { size }) => sum + size, 0);
    const sent = this.files.reduce((sum, { stream }) => sum + (stream?.bytesRead ?? 0), 0);
    if (!this.since || sent === 0) return undefined;
    const left = ((Date.now() - this.since) * (total - sent)) / sent;
    return sent < total
      ? `sent ${mebibytes(sent)} of ${mebibytes(total)}, about ${lasting(left)} left`
      : `sent ${mebibytes(sent)}`;
  }

  /** Tells whoever watches how far the work is. */
  async during<T>(context: Context, work: Promise<T>, more: () => string[] = () => []): Promise<T> {
    const timer = setInterval(() => {
      const text = [this.text ?? [], more()].flat().join('; ');
      if (text) context.note(text);
    }, NOTE_MS);
    return work.finally(() => clearInterval(timer));
  }
}

export async function stage(
  context: Context,
  remote: Remote,
  token: string,
  { name, sha256, open, isGzip }: { name: string; sha256: string; open: () => Readable; isGzip?: boolean },
): Promise<void> {
  const output = await runScript(context, remote, UPLOAD, {
    args: [token, sha256, isGzip ? 'gzip' : 'plain'],
    stdin: open,
  });
  if (output.code !== 0) throw failure(output, 'writing failed', false, `cannot upload ${name}: `);
}

/** The meter knows of the file while it waits for its `turn`, so the time left is that of all the files. */
export async function upload(
  context: Context,
  remote: Remote,
  token: string,
  { fetch, sha256 }: Artifact,
  meter: Meter,
  turn = (send: () => Promise<void>): Promise<void> => send(),
): Promise<void> {
  const name = await fetch();
  const gzip = await compressed(name, sha256);
  const open = meter.add(gzip ?? name, (await stat(gzip ?? name)).size);
  await turn(() => stage(context, remote, token, { name, sha256, open, isGzip: !!gzip })).catch(
    async (error: Error & { transient?: boolean }) => {
      // The copy may be what is at fault, and kept, it would fail every later run as well.
      if (gzip && error.transient === false) await rm(gzip, { force: true });
      throw error;
    },
  );
}
