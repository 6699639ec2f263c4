import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { inOneCommit } from '../../activities/host/one-commit.js';
import { escaped } from '../../activities/remote/commit.js';
import { Output, script } from '../../activities/remote/script.js';

const operationsOf = (steps: Record<string, string[]>) =>
  inOneCommit(
    Object.entries(steps).map(([step, lines]) => [
      step,
      lines.map((line) => ({ action: 'set', subject: line, operations: [line.split(' ')], undo: [] })),
    ]),
  ).operations.map((operation) => operation.join(' '));

describe('steps in one commit', () => {
  test('flags are checked while later steps go on, and a bad one is still its own step’s failure', () => {
    expect(operationsOf({ binaries: ['begin_check etcd', 'end_checks'], files: ['file a', 'file b'] })).toEqual([
      ...['step binaries', 'begin_check etcd', 'step files', 'file a', 'file b'],
      ...['step binaries', 'end_checks'],
    ]);
  });

  test.each(['await', 'await_pod'])('etcd is awaited just before the API server’s %s', (wait) => {
    const steps = {
      etcd: ['start etcd', 'await etcd'],
      'control-plane': ['file a', `${wait} kube-apiserver`, 'file b'],
    };
    expect(operationsOf(steps)).toEqual([
      ...['step etcd', 'start etcd', 'step control-plane', 'file a', 'step etcd', 'await etcd'],
      ...['step control-plane', `${wait} kube-apiserver`, 'file b'],
    ]);
  });

  test('the kubelet is awaited once the API server’s manifest is there, and always before kube-proxy starts', () => {
    const kubelet = ['start kubelet', 'await kubelet'];
    const work = (steps: Record<string, string[]>) => operationsOf(steps).filter((each) => !each.startsWith('step '));
    const pods = ['file a', 'await_pod kube-apiserver'];
    expect(work({ kubelet, 'control-plane': pods })).toEqual(['start kubelet', 'file a', 'await kubelet', pods[1]]);
    const proxy = ['start kube-proxy', 'await kube-proxy'];
    expect(work({ kubelet, 'kube-proxy': proxy })).toEqual([...kubelet, ...proxy]);
  });

  test('with no API server to start, etcd’s wait stays where it is', () => {
    const operations = operationsOf({ etcd: ['await etcd'], kubelet: ['start kubelet'] });
    expect(operations).toEqual(['step etcd', 'await etcd', 'step kubelet', 'start kubelet']);
  });
});

describe.each([['dash'], ['bash', '--posix']])('the shared functions in %s', (shell, ...flags) => {
  const directory = mkdtempSync(join(tmpdir(), 'slipway-shell-'));
  afterAll(() => rmSync(directory, { recursive: true }));
  const run = (program: string, input = '', ...args: string[]) =>
    execFileSync(shell, [...flags, '-c', script() + program, 'sh', ...args], {
      input,
      env: { ...process.env, LC_ALL: 'C' },
    });
  const outputOf = (program: string, ...args: string[]) =>
    new Output({ code: 0, stdout: run(program, '', ...args).toString(), stderr: '' });
  const unit = fc.oneof(fc.constantFrom(...' \t\n\r\0\\%*?[0c7'), fc.string({ unit: 'binary', maxLength: 1 }));

  test('any text gets through as a field, with other records read in between', () => {
    const program = 'inner() { :; }; show() { each_record inner x; printf "%b|" "$2"; }; each_record show "$(cat)"';
    const property = fc.property(fc.array(fc.string({ unit })), (texts) => {
      const records = texts.map((text) => `name\t${escaped(text)}\n`).join('');
      expect(run(program, records).toString()).toBe(texts.map((text) => `${text}|`).join(''));
    });
    fc.assert(property, { seed: 6, numRuns: 50 });
  });

  test('outputs of one line and of many read the same way', () => {
    const texts = ['', 'a\tb\t', ' x ', 'one\n\ntwo'];
    const output = outputOf(
      'for text; do emit_output "<${#text}>" printf %s "$text"; done; emit_output no false',
      ...texts,
    );
    expect([...texts.map(({ length }) => output.text(`<${length}>`)), output.text('no')]).toEqual([
      ...texts,
      undefined,
    ]);
  });

  test('files that are read together stay apart', () => {
    const files = { 'a:b': 'one: 1\n\n\ttwo\r\n', unended: '1', missing: undefined };
    for (const [name, text] of Object.entries(files)) if (text) writeFileSync(join(directory, name), text);
    const paths = Object.keys(files).map((name) => join(directory, name));
    const output = outputOf('emit_files "$@"', ...paths);
    expect(paths.map((path) => output.text(path))).toEqual([files['a:b'], '1\n', undefined]);
  });
});
