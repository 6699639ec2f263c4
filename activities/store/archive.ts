// A backup is a tar of manifest.json and the files that it lists, encrypted with age unless the user declines.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { Decrypter, Encrypter } from 'age-encryption';
import { Header, Pack, Parser, ReadEntry } from 'tar';
import { SlipwayError } from '../../schemas/failure.js';
import { backupManifest, type BackupManifest } from '../../schemas/stored/backup.js';
import { storedKeys, type KeyBundle } from '../../schemas/stored/keys.js';
import { parseStored } from '../../schemas/stored/parse.js';
import { clusterRecord, type ClusterRecord } from '../../schemas/stored/record.js';
import { createAtomically } from '../artifacts/files.js';
import { sha256 } from '../remote/commit.js';

const SNAPSHOT = 'etcd.db.gz';
const AGE = 'age-encryption.org/';
/** Of any file but the snapshot. A record of the most hosts allowed is well within it. */
const MOST_BYTES = 64 * 2 ** 20;

export interface Contents {
  manifest: BackupManifest;
  record: ClusterRecord;
  keys: KeyBundle;
}

export interface Snapshot {
  bytes: number;
  sha256: string;
  pieces: AsyncIterable<Buffer>;
}

/** Streams to `path`, which exists only once it is whole. Nothing unencrypted touches the disk on the way. */
export async function writeArchive(
  path: string,
  { record, keys, createdAt, snapshot }: Omit<Contents, 'manifest'> & { createdAt: string; snapshot: Snapshot },
  passphrase: string | undefined,
): Promise<void> {
  const texts = { 'record.json': JSON.stringify(record), 'keys.json': JSON.stringify(keys) };
  const files = {
    'record.json': sha256(texts['record.json']),
    'keys.json': sha256(texts['keys.json']),
    [SNAPSHOT]: snapshot.sha256,
  };
  const manifest: BackupManifest = { version: 1, cluster: record.name, createdAt, files };
  const pack = new Pack({ portable: true });
  const entry = (name: string, size: number): ReadEntry => {
    const added = new ReadEntry(
      new Header({ path: name, type: 'File', size, mode: 0o600, mtime: new Date(createdAt) }),
    );
    pack.add(added);
    return added;
  };
  for (const [name, text] of Object.entries({ 'manifest.json': JSON.stringify(manifest, null, 2), ...texts }))
    entry(name, Buffer.byteLength(text)).end(Buffer.from(text));
  // Its reader starts later, and hears of an error then.
  const plain = new PassThrough().on('error', () => undefined);
  const source = Readable.from(snapshot.pieces).on('error', (error) => plain.destroy(error));
  source.pipe(entry(SNAPSHOT, snapshot.bytes) as unknown as NodeJS.WritableStream);
  pack.end().pipe(plain);

  const encrypter = new Encrypter();
  if (passphrase !== undefined) encrypter.setPassphrase(passphrase);
  const data =
    passphrase === undefined ? plain : await encrypter.encrypt(Readable.toWeb(plain) as ReadableStream<Uint8Array>);
  await createAtomically(path, (scratch) =>
    writeFile(scratch, data as AsyncIterable<Uint8Array>, { mode: 0o600, flush: true }),
  );
}

export async function isEncrypted(path: string): Promise<boolean> {
  return (await buffer(createReadStream(path, { end: AGE.length - 1 }))).toString() === AGE;
}

async function opened(path: string, passphrase: () => Promise<string>): Promise<Readable> {
  if (!(await isEncrypted(path))) return createReadStream(path);
  const decrypter = new Decrypter();
  decrypter.addPassphrase(await passphrase());
  return Readable.fromWeb(
    await decrypter.decrypt(Readable.toWeb(createReadStream(path)) as ReadableStream<Uint8Array>),
  );
}

async function eachEntry(
  path: string,
  passphrase: () => Promise<string>,
  onReadEntry: (entry: ReadEntry) => void,
): Promise<void> {
  try {
    const parser = new Parser({ strict: true, onReadEntry });
    await pipeline(await opened(path, passphrase), parser as unknown as NodeJS.WritableStream);
  } catch (error) {
    if (error instanceof SlipwayError) throw error;
    const { message, syscall, code } = error as NodeJS.ErrnoException;
    if (syscall) throw new SlipwayError(`cannot read ${path} (${code}).`);
    const wrongKey = message.includes('no identity matched');
    throw new SlipwayError(
      wrongKey ? `the passphrase does not open ${path}.` : `${path} is damaged, or is no backup: ${message}`,
    );
  }
}

/** Reads the whole archive, and refuses it unless every file has the checksum that the manifest gives. */
export async function readArchive(path: string, passphrase: () => Promise<string>): Promise<Contents> {
  const found = new Map<string, { hash: ReturnType<typeof createHash>; chunks: Buffer[] }>();
  await eachEntry(path, passphrase, (entry) => {
    const file = { hash: createHash('sha256'), chunks: [] as Buffer[] };
    const kept = /^(manifest|record|keys)\.json$/.test(entry.path) && entry.size <= MOST_BYTES;
    found.set(entry.path, file);
    entry.on('data', (chunk: Buffer) => void (file.hash.update(chunk), kept && file.chunks.push(chunk)));
  });
  const parsed = <T>(schema: Parameters<typeof parseStored<T>>[0], name: string): T =>
    parseStored(schema, `${name} in ${path}`, Buffer.concat(found.get(name)?.chunks ?? []).toString());
  const manifest = parsed(backupManifest, 'manifest.json');
  for (const [name, digest] of Object.entries(manifest.files)) {
    if (found.get(name)?.hash.digest('hex') !== digest)
      throw new SlipwayError(`${path} is damaged: ${name} fails its checksum.`);
  }
  return { manifest, record: parsed(clusterRecord, 'record.json'), keys: parsed(storedKeys, 'keys.json') };
}

/** The UID of the archive's cluster. The snapshot, which comes last and is most of it, is not read. */
export async function uidIn(path: string, passphrase: () => Promise<string>): Promise<string> {
  const chunks: Buffer[] = [];
  let isWhole = false;
  const parser = new Parser({
    strict: true,
    filter: (name, { size }) => name === 'record.json' && size <= MOST_BYTES,
    onReadEntry: (entry) => entry.on('data', (chunk: Buffer) => chunks.push(chunk)).on('end', () => (isWhole = true)),
  });
  // What is no archive has no record, and is refused for that below.
  let isDamaged = false;
  parser.on('error', () => (isDamaged = true));
  for await (const chunk of await opened(path, passphrase)) {
    parser.write(Buffer.from(chunk as Uint8Array));
    if (isWhole || isDamaged) break;
  }
  return parseStored(clusterRecord.pick({ uid: true }), `record.json in ${path}`, Buffer.concat(chunks).toString()).uid;
}

export function snapshotIn(path: string, passphrase: () => Promise<string>): Readable {
  const snapshot = new PassThrough();
  eachEntry(path, passphrase, (entry) => (entry.path === SNAPSHOT ? entry.pipe(snapshot) : entry.resume())).catch(
    (error: unknown) => snapshot.destroy(error as Error),
  );
  return snapshot;
}
