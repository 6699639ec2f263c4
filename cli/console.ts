import { isIP } from 'node:net';
import { InvalidArgumentError, type Command } from 'commander';
import type { ConsoleOptions } from '../console/index.js';
import { option } from './command.js';
import { baseUrl, commaList, port } from './parsers.js';

function address(text: string): string {
  if (isIP(text)) return text;
  throw new InvalidArgumentError('Give an IP address, such as 127.0.0.1.');
}

const WHO = 'email addresses, group:NAME or sub:SUBJECT (repeatable)';

export function addConsoleCommand(program: Command): void {
  const command = program
    .command('console')
    .description('serve pages on which people see clusters, and plan, start and approve runs')
    .argument('<files...>', 'the cluster files')
    .addHelpText('after', '\nExample:\n  slipway console prod.yaml staging.yaml')
    .action(async (paths: string[], { json, ...options }: ConsoleOptions & { json?: boolean }) => {
      const { runConsole } = await import('../console/index.js');
      await runConsole(paths, options, (url) => console.log(json ? JSON.stringify({ url }) : `Console: ${url}`));
    });
  for (const each of [
    option('--port <port>', 'the port to listen on', port).default(8734),
    option('--listen <address>', 'the address to listen on', address).default('127.0.0.1'),
    option('--url <url>', 'where browsers reach it, if through a proxy', baseUrl),
    option('--by <name>', 'without OIDC, who is recorded as having done things (default: you)'),
    option(
      '--oidc-issuer <url>',
      "sign people in with this provider; the client's secret is SLIPWAY_OIDC_CLIENT_SECRET",
    ),
    option('--oidc-client-id <id>', "the console's client ID there"),
    option('--oidc-scope <scopes>', 'what to ask the provider for (default: openid email, and groups if one is named)'),
    option('--operator <who>', `who may start and steer runs: ${WHO}`, commaList),
    option('--viewer <who>', `who may only look: ${WHO}`, commaList),
    option('--json', 'print one line of JSON when ready'),
  ])
    command.addOption(each);
}
