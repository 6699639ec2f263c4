import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { buildCommand } from '../../activities/ssh/command.js';
import { FramedOutput } from '../../activities/ssh/framed-output.js';

test('output is the same however it is split, and whatever surrounds it', () => {
  const text = fc.string({ unit: fc.constantFrom('a', '\n', '\r', '<', 'é', 'MARK') });
  const property = fc.property(text, text, text, fc.integer({ min: 1, max: 40 }), (before, inside, after, size) => {
    const lines: string[] = [];
    const output = new FramedOutput('MARK', (line) => lines.push(line));
    const stream = `${before}<MARK begin 7>\n${inside}<MARK end 3>\n${after}`;
    for (let at = 0; at < stream.length; at += size) output.push(stream.slice(at, at + size));
    expect(output).toMatchObject({ text: inside, status: 3, processGroup: '7' });
    expect(lines).toEqual(inside === '' ? [] : inside.replace(/\n$/, '').split('\n'));
  });
  fc.assert(property, { seed: 1 });
});

test('a script that arrives cut short is not run', () => {
  const { line, payload } = buildCommand('echo first\necho second', { as: 'root' }, {});
  const run = (input: Buffer): string => spawnSync('sh', ['-c', line], { input, encoding: 'utf8' }).stdout;
  expect(run(payload)).toMatch(/first\nsecond\n.* end 0>/);
  expect(run(payload.subarray(0, -5))).toMatch(/^<\w+ begin \d+>\n<\w+ end 1>\n$/);
});

test("the command line holds nothing of the caller's", () => {
  const { line } = buildCommand('echo SCRIPT', { as: 'sudo', password: 'PASSWORD' }, { args: ['ARGUMENT'] });
  expect(line).not.toMatch(/SCRIPT|PASSWORD|ARGUMENT/);
});

test('an argument cannot hold NUL', () => {
  expect(() => buildCommand('true', { as: 'root' }, { args: ['a\0b'] })).toThrow(/NUL/);
});
