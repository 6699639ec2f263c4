// Each control of the benchmark, broken by hand on a live host, one at a time.
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import type { Audit } from '../../activities/inspect/audit.js';
import { CONTROLS } from '../../policy/benchmark.js';
import { HARMS } from '../support/benchmark.js';
import { eventually, LONG, TestCluster } from '../support/cluster.js';

jest.setTimeout(LONG);

const unit = (name: string) => `/etc/systemd/system/${name}.service`;
const kubeconfig = (name: string) => `/etc/kubernetes/${name}.kubeconfig`;
/** The file of each control that is about a mode. The next control is about its owner. */
const FILES = {
  '1.1.1': unit('kube-apiserver'),
  '1.1.3': unit('kube-controller-manager'),
  '1.1.5': unit('kube-scheduler'),
  '1.1.7': unit('etcd'),
  '1.1.11': '/var/lib/etcd',
  '1.1.13': kubeconfig('admin'),
  '1.1.15': kubeconfig('scheduler'),
  '1.1.17': kubeconfig('controller-manager'),
  '4.1.1': unit('kubelet'),
  '4.1.5': kubeconfig('kubelet'),
  '4.1.9': '/etc/kubernetes/kubelet.yaml',
};
const EDITS: Record<string, [harm: string, path: string]> = {
  '1.1.19': ['chown ops', '/etc/kubernetes/ssl/admin.crt'],
  ...Object.fromEntries(
    Object.entries(FILES).flatMap(([id, path]) => [
      [id, ['chmod o+r', path]],
      [id.replace(/\d+$/, (last) => String(Number(last) + 1)), ['chgrp ops', path]],
    ]),
  ),
};

let cluster: TestCluster;

async function failures() {
  const { code, stdout } = await cluster.run('audit', '--json');
  const failed = (JSON.parse(stdout) as Audit).controls.filter(({ result }) => result !== 'pass');
  return { code, found: Object.fromEntries(failed.map(({ id, failures }) => [id, failures[0]!.found])) };
}

/** Starts the daemon anew with this flag in place of any of its name. */
async function restartWith(daemon: string, flag?: string) {
  const [file, kept] = [`/etc/default/${daemon}`, `/root/${daemon}.flags`];
  const edit = flag ? `sed -i -E -e '/^ *--${flag.split('=')[0]}=/d' -e '0,/^( *)--/s##\\1--${flag} --#' ${file}` : '';
  await cluster.sh(
    'cp1',
    `[ -e ${kept} ] || cp ${file} ${kept}; cat ${kept} >${file}; ${edit}
    systemctl kill --signal KILL --kill-whom main ${daemon}; systemctl reset-failed ${daemon}; systemctl restart --no-block ${daemon}`,
  );
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'long-audit', hosts: 1 });
  await cluster.apply();
});
afterAll(() => cluster?.down());

test.each(CONTROLS.filter(({ id }) => !HARMS[id]))('$id fails, and no other', async ({ id }) => {
  const [harm, path] = EDITS[id]!;
  const [mode, owner] = (await cluster.sh('cp1', `stat -c '%a %u:%g' ${path} && ${harm} ${path}`)).split(' ');
  const seen = await failures().finally(() => cluster.sh('cp1', `chmod ${mode} ${path}; chown ${owner} ${path}`));
  expect(seen).toEqual({ code: 3, found: { [id]: expect.stringContaining(path) } });
});

/** These daemons refuse to start with such a flag, or the process ends at once. */
const FATAL = ['1.2.2', '1.2.4', '1.2.22', '1.2.23', '1.2.24', '1.3.6', '2.1', '2.4'];

test.each(CONTROLS.filter(({ id }) => HARMS[id]))('$id fails', async ({ id, daemon }) => {
  const reason = new RegExp(`^--${FATAL.includes(id) ? '|is not running' : ''}`);
  await restartWith(daemon, HARMS[id]);
  try {
    await eventually(`the control to fail`, async () => reason.test((await failures()).found[id] ?? ''), 20);
  } finally {
    await restartWith(daemon);
  }
});

test('with all put back, none fails', async () => {
  await eventually('a clean audit', async () => (await failures()).code === 0);
  expect(await failures()).toEqual({ code: 0, found: {} });
});
