// Brings bare hosts to where kubeadm's guide begins, with the programs sent to each by compressed scp.
import { readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { quote } from 'shell-quote';
import type { Lab } from '../../lab/index.js';
import { run } from '../../lab/run.js';
import { binaryPath } from '../../render/paths.js';
import { kubeadmPath } from '../hosts.js';
import type { Link } from '../slow-link.js';
import { ssh, sshOptions } from '../ssh.js';

const PACKAGES = 'containerd runc containernetworking-plugins iptables conntrack';

/** All hosts go at once, and each installs its packages while its files arrive. `layer` has the files. */
export async function copyPrograms(lab: Lab, link: Link, layer: string, version: string): Promise<void> {
  const ofControlPlane = (await readdir(join(layer, 'opt/images', version))).map((name) => `${version}/${name}`);
  const prepare = async ({ name, role, address }: Lab['hosts'][number]): Promise<void> => {
    const isWorker = role === 'worker';
    const programs = [
      kubeadmPath(version),
      ...['kubelet', ...(isWorker ? [] : ['kubectl'])].map((each) => binaryPath('kubernetes', version, each)),
    ];
    const images = ['pause.tar', 'probe.tar', ...(isWorker ? [] : ['etcd.tar', ...ofControlPlane])];
    const files = [...programs, ...images.map((each) => `/opt/images/${each}`)].map((path) => join(layer, path));
    // The first of each option counts.
    const options = ['-C', '-P', String(link.ports[address]), '-o', 'ControlPath=none', ...sshOptions(lab)];
    await Promise.all([
      run('scp', [...options, ...files, 'ops@127.0.0.1:']),
      ssh(
        lab,
        name,
        `apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qqy install --no-install-recommends ${PACKAGES}`,
      ),
    ]);
    const script = [
      'cd /home/ops; systemctl start containerd',
      ...programs.map((path) => `${quote(['mkdir', '-p', dirname(path)])}; ${quote(['mv', basename(path), path])}`),
      ...images.map((each) => quote(['ctr', '-n', 'k8s.io', 'images', 'import', basename(each)])),
    ];
    await ssh(lab, name, script.join('\n'));
  };
  await Promise.all(lab.hosts.map(prepare));
}
