import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { Tools, type Context } from '../../activities/context.js';
import { checkQuorum } from '../../activities/etcd/members.js';
import { undoHost } from '../../activities/host/roll-back.js';
import { SlipwayError } from '../../schemas/failure.js';
import { hostsOf, specOf, targetsIn } from '../support/spec.js';

const spec = specOf({ hosts: hostsOf(2, 0) });
const [cp1, cp2] = targetsIn(spec);
const scope = { settings: spec, controlPlanes: [cp1!, cp2!], claim: { uid: 'uid', number: 2, pins: {} } };

const text = (name: string, content: string) => `text\t${name}\t${btoa(content)}\n`;
const memberLine = ({ name, nodeAddress }) => `id, started, ${name}, https://${nodeAddress}:2380, , false\n`;

/** Hosts whose scripts print what `answer` says. It throws for a host that SSH does not reach. */
function contextOf(answer: (host: string, script: string, stdin: string) => string, attempt = 1) {
  const connect = async (_, { name }) => ({
    name,
    run: async (script, { stdin = '' }) => ({ code: 0, stdout: answer(name, script, stdin), stderr: '' }),
  });
  return {
    tools: Object.assign(new Tools('all'), { connect }),
    runId: 'run',
    attempt,
    note: () => undefined,
  } as unknown as Context;
}

afterEach(() => void jest.restoreAllMocks());

describe('an etcd step', () => {
  const away = () => {
    throw new SlipwayError('cannot connect', { transient: true, check: 'ssh' });
  };
  const check = (answer) => checkQuorum(contextOf(answer, 9), { scope, host: cp1!, leaving: false });

  test.each([
    ['no host', away],
    ['one host, while the other finds no quorum', (host) => (host === 'cp1' ? away() : '')],
  ])('is tried again, at any attempt, if SSH reaches %s', async (_, answer) => {
    const error = await check(answer).catch((thrown) => thrown);
    expect(error).toMatchObject({ transient: true, message: expect.not.stringContaining('survivor') });
  });

  test('outlasts an election', async () => {
    let asked = 0;
    await check(() => (asked++ < 2 ? '' : text('members', memberLine(cp1) + memberLine(cp2))));
    expect(asked).toBe(3);
  });

  test('says that there is no quorum once every host has answered without one for a while', async () => {
    let now = 0;
    jest.spyOn(Date, 'now').mockImplementation(() => (now += 15_000));
    await expect(check(() => '')).rejects.toMatchObject({
      transient: false,
      message: expect.stringContaining('--survivor'),
    });
  });
});

describe('undoing a join', () => {
  async function undoWith(members: object[]) {
    const commits: string[] = [];
    const journal = { version: 1, step: 'etcd', entries: [{ kind: 'data', path: '/var/lib/etcd' }] };
    const context = contextOf((_, script, stdin) => {
      if (script.includes("# Reads etcd's members")) return text('members', members.map(memberLine).join(''));
      if (/^fence/m.test(stdin)) return `${commits.push(stdin) && ''}exit\t0\n`;
      const data = 'path\t/var/lib/etcd/member\tdirectory\t700\t0:0\n';
      return data + text('units', '') + text('/var/lib/slipway/journal/2/2000001001.json', JSON.stringify(journal));
    });
    const request = { scope, sequence: 9, host: cp2!, run: 2, after: 0, approved: [], founded: true };
    const error = await undoHost(context, request).then(
      () => undefined,
      ({ message }) => message,
    );
    return { error, emptied: commits.some((each) => /^set_aside/m.test(each)) };
  }

  test("keeps the joiner's data while etcd still lists it", async () => {
    expect(await undoWith([cp1, cp2])).toEqual({
      error: expect.stringContaining('still a member of etcd'),
      emptied: false,
    });
  });

  test('sets it aside once etcd does not', async () => {
    expect(await undoWith([cp1])).toEqual({ error: undefined, emptied: true });
  });
});
