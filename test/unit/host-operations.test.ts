import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';

const SCRIPTS = 'activities/remote/scripts';
const textOf = (name: string) => readFileSync(join(SCRIPTS, name), 'utf8');

const table = new Map(
  [...readFileSync('activities/remote/operations.ts', 'utf8').matchAll(/^ {2}(\w+): \[(.*)\];$/gm)].map(
    ([, name, labelled]) => [name!, labelled!.split(':').length - 1],
  ),
);

/** Each `op_` function's body: the rest of its line, or all up to its closing bracket. */
const bodies = new Map(
  readdirSync(SCRIPTS)
    .flatMap((name) => [...textOf(name).matchAll(/^op_(\w+)\(\) [{(](.+|\n[^]*?^[})])$/gm)])
    .map(([, name, body]) => [name!, body!]),
);

/** The highest argument that it reads before it sets others. These hand theirs on. */
const HANDS_ON: Record<string, string> = { create: 'file', begin_check: 'check_flags' };
function arityOf(name: string): number {
  const [own] = bodies.get(HANDS_ON[name] ?? name)!.split(/^ *set -- /m);
  return Math.max(0, ...[...own!.matchAll(/\$\{?(\d)/g)].map(([, digit]) => Number(digit)));
}

test('the table has every operation of the scripts, with as many arguments as it reads', () => {
  expect(table.get('file')).toBe(3);
  expect(table).toEqual(new Map([...bodies.keys()].map((name) => [name, arityOf(name)])));
  expect(Math.max(...table.values())).toBe(3);
});

test('a commit stops at an operation with a surplus argument', () => {
  const job = mkdtempSync(join(tmpdir(), 'slipway-job-'));
  try {
    writeFileSync(join(job, 'payload'), '');
    writeFileSync(join(job, 'operations'), 'say\ta\tb\tc\nsay\td\te\tf\tg\nsay\th\n');
    const stubs = 'RUN=$1; op_say() { emit said "$@"; }; op_publish() { :; }; drop_drafts() { :; }; systemctl() { :; }';
    spawnSync('sh', [
      '-c',
      [textOf('common.sh'), textOf('commit-guards.sh'), stubs, textOf('commit.sh')].join('\n'),
      'commit',
      job,
    ]);
    expect(readFileSync(join(job, 'output'), 'utf8')).toBe(
      'said\ta\tb\tc\nfail\tthe operation say has more than three arguments\nexit\t1\n',
    );
  } finally {
    rmSync(job, { recursive: true });
  }
});
