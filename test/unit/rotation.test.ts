import { X509Certificate } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { flagsOf } from '../../activities/inspect/audit.js';
import { createBundle, crossSign } from '../../activities/pki/index.js';
import { staleIn } from '../../activities/rotation/secrets.js';
import { CONTROLS, type Running } from '../../policy/benchmark.js';
import { lacksKeysOf, moved, withNewKeys } from '../../policy/rotation.js';
import { encryptionKeys, trustedCas } from '../../render/trust.js';
import { firstChoices, withChoices } from '../../schemas/cluster/choices.js';
import { KEY_PARTS, storedKeys, type KeyBundle, type KeyPart } from '../../schemas/stored/keys.js';
import { HARMS } from '../support/benchmark.js';
import { resourcesOf, specOf } from '../support/spec.js';
import { parse } from 'yaml';

const [first, made] = await Promise.all([createBundle('uid', 'first'), createBundle('uid', 'second')]);
const begin = (keys: KeyBundle, parts: readonly KeyPart[] = KEY_PARTS) =>
  withNewKeys(keys, made, { parts: [...parts], by: 'ana', startedAt: '' });
const after = (keys: KeyBundle, ...moves: Parameters<typeof moved>[1][]) =>
  moves.reduce((each, move) => moved(each, move, 'now'), keys);

describe("a cluster's keys", () => {
  test('in any order of moves, sign only with what every host has come to trust, and lose only what has gone out of use', () => {
    const moves = fc.array(fc.constantFrom('use', 'drop', 'settle', 'abort', 'end'), { maxLength: 12 });
    const check = (all: Parameters<typeof moved>[1][]) => {
      let keys = begin(first);
      // What the hosts may have, each as of some moment since they were last all brought up to date.
      let onHosts = [first, keys];
      for (const move of all) {
        const next = storedKeys.parse(JSON.parse(JSON.stringify(after(keys, move))));
        expect(after(next, move)).toBe(next);
        onHosts = move === 'settle' ? [next] : [...onHosts, next];
        for (const signer of onHosts)
          for (const checker of onHosts) {
            expect(trustedCas(checker, 'cluster')).toContain(signer.authorities.cluster.cert);
            expect(encryptionKeys(checker)).toContainEqual(encryptionKeys(signer)[0]);
          }
        keys = next;
      }
    };
    fc.assert(fc.property(moves, check), { seed: 1, numRuns: 500 });
  });

  test('keep the parts that are not named, and the name of an encryption key that stays', () => {
    const keys = after(begin(first, ['etcd-ca']), 'settle', 'use', 'settle', 'drop', 'end');
    expect(keys.authorities).toEqual({ ...first.authorities, etcd: made.authorities.etcd });
    expect([keys.serviceAccount, encryptionKeys(keys)]).toEqual([first.serviceAccount, encryptionKeys(first)]);
    expect([lacksKeysOf(keys, first), lacksKeysOf(begin(first), first)]).toEqual([true, false]);
  });

  test('never give the number of an aborted generation to another', () => {
    const back = after(begin(first), 'settle', 'use', 'abort', 'settle', 'drop', 'end');
    expect(encryptionKeys(back)).toEqual(encryptionKeys(first));
    expect(encryptionKeys(begin(back)).map(({ name }) => name)).toEqual(['key1', 'key3']);
  });

  test('have the new CA signed by the old, under its own name and key', async () => {
    const [next, earlier] = [made, first].map(({ authorities }) => authorities.cluster);
    const [cross, own, issuer] = [await crossSign(next!, earlier!), next!.cert, earlier!.cert].map(
      (pem) => new X509Certificate(pem),
    );
    expect([cross!.ca, cross!.subject, cross!.publicKey.equals(own!.publicKey)]).toEqual([true, own!.subject, true]);
    expect(cross!.checkIssued(issuer!) && cross!.verify(issuer!.publicKey)).toBe(true);
  });
});

test('a Secret in the clear, or under another key, is stale', () => {
  const key = (name: string) => `"Key" : "/registry/secrets/default/${name}`;
  const under = (name: string) => `"Value" : "k8s:enc:secretbox:v1:${name}:`;
  const lines = [key('a'), under('key1'), key('b'), under('key11'), key('c'), key('d'), '"Count" : '];
  expect(staleIn(lines, 'key1')).toEqual({ count: 4, stale: ['default/b', 'default/c', 'default/d'] });
});

describe('the benchmark', () => {
  function rendered(name: string, fields = {}): Running {
    const spec = specOf(fields);
    const resources = [...resourcesOf(withChoices(spec, firstChoices(spec)), 'cp1').values()].flat();
    const flags = flagsOf(resources.find((each) => each.name === name && each.program).program.args);
    const at = (path?: string) => resources.find((each) => each.path === path);
    const filesAt = (path: string) => [
      { path, mode: at(path)?.mode ?? 0o755, owner: `${path.endsWith('lib/etcd') ? 'etcd:etcd' : 'root:root'}` },
    ];
    return {
      flags,
      config: parse(at(flags.get('config'))?.content ?? '{}'),
      definitions: [`/etc/systemd/system/${name}.service`],
      filesAt,
    };
  }

  test('has 65 controls, which the default files pass, but for one where there are static tokens', () => {
    const failing = (fields?: object) =>
      CONTROLS.filter(({ daemon, test }) => test(rendered(daemon, fields))).map(({ id }) => id);
    expect(new Set(CONTROLS.map(({ id }) => id)).size).toBe(65);
    expect([failing(), failing({ auth: { tokens: [{ user: 'ci', token: { env: 'T' } }] } })]).toEqual([[], ['1.2.2']]);
  });

  test.each(CONTROLS)('$id fails when it is broken', ({ id, daemon, title, test: judge }) => {
    const sound = rendered(daemon);
    const harm = /owns/.test(title) ? { owner: 'ops:root' } : { mode: 0o640 };
    const broken = HARMS[id]
      ? { ...sound, flags: new Map([...sound.flags, ...flagsOf([`--${HARMS[id]}`])]) }
      : { ...sound, filesAt: (path: string) => sound.filesAt(path).map((file) => ({ ...file, ...harm })) };
    expect(judge(broken)).toEqual(expect.any(String));
  });

  test("reads flags as Go's programs do", () => {
    const args = ['--a', 'b', '--on', '--list=x', '--feature-gates=A=true', '--feature-gates', 'B=false', '--list=y'];
    expect(Object.fromEntries(flagsOf(args, ['ETCD_AUTO_TLS=true']))).toEqual({
      a: 'b',
      on: 'true',
      list: 'y',
      'feature-gates': 'A=true,B=false',
      'auto-tls': 'true',
    });
  });
});
