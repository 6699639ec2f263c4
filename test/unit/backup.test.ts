import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { placeArchive } from '../../activities/backup/retention.js';
import { Tools } from '../../activities/context.js';
import { sha256 } from '../../activities/remote/commit.js';
import { readArchive, snapshotIn, writeArchive } from '../../activities/store/archive.js';
import { PLACEHOLDER_KEYS as keys } from '../../render/view.js';
import { membersOf, specOf } from '../support/spec.js';

const root = mkdtempSync(join(tmpdir(), 'slipway-backup-'));
afterAll(() => rmSync(root, { recursive: true }));

const spec = specOf();
const record = {
  version: 1,
  revision: 3,
  uid: 'uid',
  name: 'test',
  founded: true,
  spec,
  members: membersOf(spec),
  runs: [],
};
const createdAt = '2030-01-02T03:04:05.678Z';
const data = randomBytes(300_000);
const secret = (text) => async () => text;

async function write(name, passphrase?, pieces = [data.subarray(0, 100_000), data.subarray(100_000)]) {
  const snapshot = { bytes: data.length, sha256: sha256(data), pieces };
  await writeArchive(join(root, name), { record, keys, createdAt, snapshot }, passphrase);
  return join(root, name);
}

describe('an archive', () => {
  let plain;
  beforeAll(async () => void (plain = await write('plain.tar')));

  test('gives back what was written, to the right passphrase alone', async () => {
    const path = await write('sealed.tar.age', 'right');
    expect((await buffer(snapshotIn(path, secret('right')))).equals(data)).toBe(true);
    await expect(readArchive(path, secret('wrong'))).rejects.toThrow('the passphrase does not open');
    expect(await readArchive(plain, secret(''))).toMatchObject({ record, keys, manifest: { version: 1, createdAt } });
  });

  const replaced = (from, to) => (bytes) => Buffer.from(bytes.toString('latin1').replace(from, to), 'latin1');
  test.each([
    ['cut short', (bytes) => bytes.subarray(0, 200_000), /is damaged/],
    ['empty', () => '', /is damaged/],
    ['some other file', () => 'apiVersion: v1\n'.repeat(100), /is damaged, or is no backup/],
    ['changed in its snapshot', (bytes) => bytes.fill(0, 200_000, 200_016), /etcd.db.gz fails its checksum/],
    ['changed in its record', replaced('"revision":3', '"revision":4'), /record.json fails its checksum/],
    ['from a later release', replaced('"version": 1', '"version": 2'), /written by a newer Slipway/],
  ])('is refused when %s', async (name, damage, message) => {
    writeFileSync(join(root, name), damage(readFileSync(plain)));
    await expect(readArchive(join(root, name), secret(''))).rejects.toThrow(message);
  });

  test('does not come to exist if its snapshot breaks off', async () => {
    async function* pieces() {
      yield data.subarray(0, 1000);
      throw new Error('the link is cut');
    }
    await expect(write('broken.tar', undefined, pieces())).rejects.toThrow('the link is cut');
    expect(readdirSync(root).filter((name) => name.includes('broken'))).toEqual([]);
  });
});

describe('retention', () => {
  const [OURS, THEIRS] = ['6f1c2a9e-0000-4000-8000-000000000001', '0b7d44c1-0000-4000-8000-000000000002'];
  const context = { tools: new Tools('all') };
  const inYear = (year) => `${year}-01-01T00:00:00.000Z`;
  let directory;
  beforeEach(() => void (directory = mkdtempSync(join(root, 'shared-'))));

  function place({ name = 'prod', uid = OURS, at = createdAt, word, ...fields } = {}) {
    const passphrase = word && { file: join(root, word) };
    if (word) writeFileSync(passphrase.file, word);
    const backup = { to: { directory }, encrypt: !!word, passphrase, keep: 1, ...fields };
    return placeArchive(context, specOf({ name, backup }), uid, at);
  }

  async function take({ uid = OURS, file, ...options }) {
    const path = file ? join(directory, file) : (await place({ uid, ...options, keep: undefined })).path;
    const snapshot = { bytes: data.length, sha256: sha256(data), pieces: [data] };
    await writeArchive(path, { record: { ...record, uid }, keys, createdAt, snapshot }, options.word);
    return path;
  }

  test("pushes out the cluster's oldest, and counts none of another with its name or a longer one", async () => {
    const [first, second] = [await take({ at: inYear(2021) }), await take({ at: inYear(2022) })];
    await take({ at: inYear(2023) });
    for (const year of [2020, 2024]) {
      await take({ at: inYear(year), uid: THEIRS });
      await take({ at: inYear(year), name: 'prod-eu' });
    }
    expect(await place({ keep: 2 })).toEqual({
      path: join(directory, 'prod-20300102T030405Z-6f1c2a9e-678.tar'),
      surplus: [second, first],
      unknown: [],
    });
    expect((await place({ keep: 4 })).surplus).toEqual([]);
    expect((await place({ keep: undefined })).surplus).toEqual([]);
  });

  test('counts an encrypted archive whose passphrase has since changed', async () => {
    const path = await take({ at: inYear(2021), word: 'old' });
    expect((await place({ word: 'new' })).surplus).toEqual([path]);
    expect((await place({ word: 'new', uid: THEIRS })).surplus).toEqual([]);
  });

  test('looks inside an archive whose name has no UID, and leaves one that it cannot open', async () => {
    const plain = await take({ file: 'prod-20210101T000000Z.tar' });
    await take({ file: 'prod-20220101T000000Z.tar', uid: THEIRS });
    const sealed = await take({ file: 'prod-20230101T000000Z.tar.age', word: 'old' });
    expect(await place({ word: 'old' })).toMatchObject({ surplus: [sealed, plain], unknown: [] });
    expect(await place({ word: 'new' })).toMatchObject({ surplus: [plain], unknown: [sealed] });
    expect(await place()).toMatchObject({ surplus: [plain], unknown: [sealed] });
  });

  test('leaves what is no archive, whatever its name', async () => {
    const named = (year, end = '-6f1c2a9e-000.tar') => join(directory, `prod-${year}0101T000000Z${end}`);
    const copy = await take({ file: 'prod-20200101T000000Z.tar.copy' });
    symlinkSync(copy, named(2021));
    mkdirSync(named(2022));
    writeFileSync(named(2023), '');
    writeFileSync(named(2024, '-6f1c2a9e-000.tar.age'), 'notes\n'.repeat(1000));
    writeFileSync(named(2025, '.tar'), readFileSync(copy).subarray(0, 1700));
    const { surplus, unknown } = await place();
    expect([surplus, unknown.length]).toEqual([[], 3]);
  });

  test('gives backups of one second names of their own, and the earlier never removes the later', async () => {
    const [early, late] = ['2030-01-02T03:04:05.009Z', '2030-01-02T03:04:05.900Z'];
    const paths = [await take({ at: early }), await take({ at: late }), await take({ at: late, uid: THEIRS })];
    expect(readdirSync(directory)).toHaveLength(3);
    expect(await place({ at: early })).toMatchObject({ path: paths[0], surplus: [] });
    expect(await place({ at: late })).toMatchObject({ path: paths[1], surplus: [paths[0]] });
  });

  test('a backup is not left unencrypted by accident', async () => {
    await expect(place({ encrypt: true })).rejects.toThrow('Set backup.passphrase, or decline with --no-encrypt');
  });
});
