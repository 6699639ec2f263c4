import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { freeSubnet, hostAt, hostNames } from '../../lab/addresses.js';
import { newerVersions } from '../../lab/artifacts.js';
import { buildOnce } from '../../lab/cache.js';
import { renderClusterFile } from '../../lab/cluster-file.js';
import { checkName } from '../../lab/state.js';
import { clusterSpec } from '../../schemas/cluster/index.js';
import { InputError } from '../../schemas/failure.js';

test('control planes count among the hosts', () => {
  expect(hostNames(4, 3)).toEqual(['cp1', 'cp2', 'cp3', 'w1']);
  expect(() => hostNames(2, 3)).toThrow(InputError);
  expect(() => hostNames(0, 1)).toThrow(InputError);
});

test.each(['', '..', 'a/b', 'a.b', 'Lab', '-a'])('"%s" is refused as a name', (name) => {
  expect(() => checkName('lab', name)).toThrow(InputError);
});

test("a lab's subnet avoids other labs and the machine's routes", () => {
  expect(freeSubnet([1], ['default', '128.0.0.0/1', '198.18.2.0/23', '198.18.4.9'])).toBe(5);
  expect(() => freeSubnet([], ['198.18.0.0/15'])).toThrow('198.18.0.0/16');
});

test('newer versions are found by number, not by text', () => {
  expect(newerVersions('1.32.10')).toEqual(['1.33.4', '1.34.3']);
});

test('the cluster file is valid', () => {
  const hosts = hostNames(2, 1).map((name, index) => hostAt({ subnet: 7, network: 'flat' }, index, name));
  const state = { name: 'lab', subnet: 7, artifacts: '/artifacts', image: { rootfs: '', repository: '' }, hosts };
  expect(clusterSpec.parse(parse(renderClusterFile(state, '1.33.4'))).hosts).toMatchObject([
    { name: 'cp1', role: 'control-plane', address: '198.18.7.11' },
    { name: 'w1', role: 'worker', address: '198.18.7.12' },
  ]);
});

test('a cache entry is built once per recipe, and survives a failed rebuild', async () => {
  const parent = await mkdtemp(join(tmpdir(), 'lab-cache-'));
  const entry = join(parent, 'entry');
  let builds = 0;
  const build = (staging: string): Promise<void> => writeFile(join(staging, 'build'), `${++builds}`);
  try {
    await Promise.all([buildOnce(entry, ['a'], build), buildOnce(entry, ['a'], build)]);
    await expect(buildOnce(entry, ['b'], () => Promise.reject(new Error('broken')))).rejects.toThrow('broken');
    expect(await readFile(join(entry, 'build'), 'utf8')).toBe('1');
    await buildOnce(entry, ['b'], build);
    expect(await readFile(join(entry, 'build'), 'utf8')).toBe('2');
  } finally {
    await rm(parent, { recursive: true });
  }
});
