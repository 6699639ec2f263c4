// What each release stored, opened by today's code.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { extract } from 'tar';
import type { z } from 'zod';
import { backupNoteIn } from '../../activities/backup/note.js';
import { idOf } from '../../activities/kube/objects.js';
import { entriesIn } from '../../activities/kube/owned.js';
import { identityIn, sha256 } from '../../activities/remote/commit.js';
import { STATE } from '../../activities/remote/script.js';
import { readArchive, snapshotIn } from '../../activities/store/archive.js';
import { inventory, journal } from '../../schemas/stored/host.js';
import { storedKeys } from '../../schemas/stored/keys.js';
import { parseStored } from '../../schemas/stored/parse.js';
import { clusterRecord } from '../../schemas/stored/record.js';
import { outputOf } from '../support/observation.js';
import { FIXTURES, mirrorFile, operatorsText, PASSPHRASE, RELEASES } from '../support/release.js';

describe.each(RELEASES)('of the release %s', (commit) => {
  const fixtures = join(FIXTURES, commit);
  const root = mkdtempSync(join(tmpdir(), 'slipway-release-'));
  beforeAll(() => extract({ file: join(fixtures, 'var-lib-slipway.tar.gz'), cwd: root, preserveOwner: false }));
  afterAll(() => rmSync(root, { recursive: true }));

  const textOf = (name: string) => readFileSync(join(root, 'slipway', name), 'utf8');
  const printed = (name: string) => outputOf({ [`${STATE}/${name}`]: textOf(name) });

  /** A parser drops the fields that it does not know, so to open a file is not yet to open it whole. */
  function openWhole<T>(schema: z.ZodType<T>, name: string): T {
    const opened = parseStored(schema, name, textOf(name));
    expect(opened).toMatchObject(JSON.parse(textOf(name)));
    return opened;
  }

  test("a host's record, keys, identity and note of the last backup open whole", () => {
    const { uid, runs } = openWhole(clusterRecord, 'record.json');
    expect(runs.map(({ outcome, decisions }) => [outcome, decisions.length])).toEqual([
      ['succeeded', 0],
      ['succeeded', 3],
    ]);
    expect(openWhole(storedKeys, 'keys.json').uid).toBe(uid);
    expect(identityIn(printed('identity'))).toEqual({ version: 1, uid, cluster: 'fixture', host: 'cp1' });
    expect(backupNoteIn(printed('last-backup.json'))).toMatchObject({ uid, encrypted: true });
  });

  test("its inventory opens whole, and leads to the operator's file", () => {
    expect(openWhole(inventory, 'inventory.json').adopted).toContain(mirrorFile('kept.test'));
    expect(textOf(`originals/${sha256(mirrorFile('kept.test'))}`)).toBe(operatorsText('kept.test'));
  });

  test('its journals open whole', () => {
    const names = readdirSync(join(root, 'slipway/journal'), { recursive: true, encoding: 'utf8' });
    const entries = names
      .filter((name) => name.endsWith('.json'))
      .flatMap((name) => openWhole(journal, `journal/${name}`).entries);
    expect(entries.map(({ kind }) => kind)).toEqual(expect.arrayContaining(['path', 'data', 'service', 'object']));
  });

  test("the cluster's list of objects opens", () => {
    const list = JSON.parse(readFileSync(join(fixtures, 'slipway-objects.json'), 'utf8'));
    expect(entriesIn(new Map([[idOf(list), list]])).map(idOf)).toEqual(
      expect.arrayContaining(['ConfigMap default/prices', 'ConfigMap default/notice', 'Secret default/login']),
    );
  });

  test('a backup opens, with the keys that the host has', async () => {
    const path = join(
      fixtures,
      readdirSync(fixtures).find((name) => name.endsWith('.tar.age'))!,
    );
    const passphrase = async () => PASSPHRASE;
    const { manifest, record, keys } = await readArchive(path, passphrase);
    expect(keys).toMatchObject(JSON.parse(textOf('keys.json')));
    expect(record.members.map(({ name }) => name)).toEqual(['cp1', 'w1', 'w2']);
    expect(sha256(await buffer(snapshotIn(path, passphrase)))).toBe(manifest.files['etcd.db.gz']);
  });
});
