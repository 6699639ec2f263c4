// A playbook that checks the files and services that Slipway owns on each host, and changes nothing.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from 'shell-quote';
import { stringify } from 'yaml';
import { INVENTORY } from '../../activities/host/observe.js';
import { CACHE } from '../../lab/cache.js';
import type { Lab } from '../../lab/index.js';
import { isInstalled } from '../../lab/machine.js';
import { run } from '../../lab/run.js';
import { SlipwayError } from '../../schemas/failure.js';
import { inventory } from '../../schemas/stored/host.js';
import { sshOptions } from '../ssh.js';

/** `stat` is one module call for a file, where `copy` and `template` are two. */
const PLAY = {
  hosts: 'all',
  become: true,
  gather_facts: false,
  strategy: 'free',
  tasks: [
    {
      'ansible.builtin.stat': { path: '{{ item.path }}', get_mime: false, get_attributes: false },
      loop: '{{ files }}',
      register: 'found',
      failed_when: 'found.stat.checksum != item.sha1',
    },
    {
      'ansible.builtin.systemd_service': { name: '{{ item }}', state: 'started', enabled: true },
      loop: '{{ services }}',
      register: 'unit',
      failed_when: 'unit is changed',
    },
  ],
};

async function findProgram(): Promise<string> {
  if (isInstalled('ansible-playbook')) return 'ansible-playbook';
  const prefix = join(CACHE, 'ansible');
  const program = join(prefix, 'bin/ansible-playbook');
  if (isInstalled(program)) return program;
  if (!isInstalled('micromamba')) throw new SlipwayError('This case needs ansible-playbook or micromamba on PATH.');
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await run('micromamba', ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, 'ansible-core']);
  return program;
}

async function variablesOf(lab: Lab, host: string): Promise<object> {
  const { paths, services } = inventory.parse(JSON.parse(await lab.sh(host, `cat ${INVENTORY}`)));
  const sums = await lab.sh(host, `find ${quote(paths)} -type f -exec sha1sum {} +`);
  return {
    ansible_host: lab.host(host).address,
    ansible_user: 'ops',
    ansible_python_interpreter: '/usr/bin/python3.11',
    ansible_pipelining: true,
    ansible_ssh_args: quote(sshOptions(lab)),
    files: [...sums.matchAll(/^(\w+) {2}(.*)$/gm)].map(([, sha1, path]) => ({ path, sha1 })),
    services,
  };
}

/** Writes the playbook for a cluster that Slipway has built, and gives a function that runs it. */
export async function preparePlaybook(lab: Lab): Promise<() => Promise<unknown>> {
  const program = await findProgram();
  const hosts = await Promise.all(lab.hosts.map(async ({ name }) => [name, await variablesOf(lab, name)] as const));
  const [hostsFile, playbook] = [join(lab.directory, 'inventory.yaml'), join(lab.directory, 'playbook.yaml')];
  await writeFile(hostsFile, stringify({ all: { hosts: Object.fromEntries(hosts) } }));
  await writeFile(playbook, stringify([PLAY]));
  const environment = ['LC_ALL=C.UTF-8', `ANSIBLE_HOME=${lab.directory}`];
  return () => run('env', [...environment, program, '--forks', `${hosts.length}`, '--inventory', hostsFile, playbook]);
}
