#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { harmless } from '../client/text.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { addClusterCommands } from './commands.js';
import { addConsoleCommand } from './console.js';
import { addImportCommand } from './import.js';
import { addInitCommand } from './init.js';
import { addLabCommands } from './lab.js';
import { addServiceCommands } from './service.js';

const { version, description } = JSON.parse(
  readFileSync(new URL('../../package.json', import.meta.url), 'utf8'),
) as Record<string, string>;

const program = new Command('slipway')
  .description(description ?? '')
  .version(version ?? '')
  .exitOverride();
addInitCommand(program);
addClusterCommands(program);
addImportCommand(program);
addConsoleCommand(program);
addServiceCommands(program);
addLabCommands(program);

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  console.error(error instanceof SlipwayError ? harmless(error.message) : error);
  return error instanceof InputError ? 2 : 1;
}

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = exitCodeOf(error);
  if (process.exitCode !== 0 && process.argv.includes('--json')) {
    const { message, problems } = error as Error & { problems?: unknown };
    console.log(JSON.stringify({ error: message, problems }, null, 2));
  }
}
// A long poll to Temporal may still be open.
process.stdout.write('', () => process.exit());
