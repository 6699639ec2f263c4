import type { Command } from 'commander';
import type { ImportOptions } from '../config/salt/index.js';
import { counted } from '../policy/words.js';
import { Printer } from './output.js';

type ImportFlags = Omit<ImportOptions, 'pillars'> & { json?: boolean };

async function importAction(pillars: string[], flags: ImportFlags): Promise<void> {
  const result = await (await import('../config/salt/index.js')).importPillars({ ...flags, pillars });
  const { file, secrets, warnings, unused } = result;
  const out = new Printer(flags);
  out.warn(warnings);
  out.say(
    ...unused.map(({ at, key, why }) => out.paint('dim', `Unused: ${at}: ${key}${why ? ` (${why})` : ''}`)),
    `Wrote ${file}${secrets.length > 0 ? `, and ${counted(secrets.length, 'file')} of secrets beside it` : ''}.`,
    `It describes a new cluster beside the old one, ${flags.keepEtcd ? "on the old one's etcd" : 'with an empty etcd of its own'}.`,
    `Read it and the warnings, then run: slipway plan ${file}`,
  );
  out.result(result);
}

export function addImportCommand(program: Command): void {
  program
    .command('import')
    .argument('<pillar...>', 'pillars, reclass files or pillar.items output; a later one wins')
    .description('make a cluster file from Salt pillars, touching no host')
    .requiredOption('--out <file>', 'the cluster file to write, which must not exist')
    .option('--hosts <file>', 'hosts, ssh and any other fields of a cluster file, which have the last word')
    .option('--grains <file>', "the master's grains")
    .option('--file-root <directory>', "Salt's file root, for certificates, the ABAC policy and saltbase's users")
    .option('--kubernetes-version <version>', 'the release for the new cluster')
    .option('--keep-etcd', "use the old cluster's etcd, and so its data, in place of a new one")
    .option('--json', 'print the result as JSON, and all else on stderr')
    .addHelpText('after', '\nExample:\n  slipway import master.sls --hosts hosts.yaml --out cluster.yaml')
    .action(importAction);
}
