import { expect, test } from '@jest/globals';
import { commandOutputIn, describeCommand } from '../../activities/remote/command-output.js';

const parse = (text: string) => commandOutputIn('w1', Buffer.from(text));

test.each([
  ['4 0 0 5\ndone\n', 'done', 'the command exited 0'],
  ['4 0 7 0\n', '', 'the command exited 7, and printed nothing'],
  ['4 0 - 4\nhalf', 'half', 'the command was stopped'],
  ['4 0 0 100\ncret\nü\n', 'ü', 'the command exited 0; the first 97 bytes of its output are left out'],
  ['4 0 0 100\ncret', '', 'the command exited 0; the first 100 bytes of its output are left out'],
])('%j is shown as %j', (file, text, description) => {
  const output = parse(file)!;
  expect([output.run, output.text, describeCommand(output)]).toEqual([4, text, description]);
});

test('a file that a full disk left empty holds no output', () => {
  expect(parse('')).toBeUndefined();
});
