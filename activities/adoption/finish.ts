// What becomes of the keys, and of kubeadm's files, as an adoption is finished.
import { advanced } from '../../policy/adoption.js';
import { KUBEADM_PKI, KUBEADM_PODS, kubeadmManifest } from '../../render/adoption.js';
import {
  AUDIT_POLICY,
  AUTHENTICATION,
  defaultsPath,
  ENCRYPTION,
  kubeconfigPath,
  MANIFESTS,
  ROOT_KUBECONFIG,
  unitPath,
} from '../../render/paths.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Inventory } from '../../schemas/stored/host.js';
import type { Context } from '../context.js';
import { INVENTORY, observe, originalOf } from '../host/observe.js';
import { readKubeadm } from '../kubeadm/host.js';
import { writeFile, type Operation } from '../remote/commit.js';
import { commitTo } from '../store/record.js';
import { KEYS, readStored, requireAnswers } from '../store/state.js';
import { KUBEADM_ETCD_KEYS, KUBEADM_KEYS, KUBEADM_KUBECONFIGS } from './pod-files.js';

/** The newest copy counts, so an attempt that dies halfway has made the move, and the next hands it round. */
export async function moveAdoption(context: Context, request: InputOf<'moveAdoption'>): Promise<void> {
  const { settings, controlPlanes } = request.scope;
  const state = await readStored(context, settings, controlPlanes);
  requireAnswers({ ...state, copies: [] }, 0);
  if (!state.keys) throw new SlipwayError("no control-plane host has the cluster's keys any more.");
  const text = JSON.stringify(advanced(state.keys, request.move));
  for (const host of controlPlanes) await commitTo(context, { ...request, host }, writeFile(KEYS, text));
}

const MANIFESTS_OF_KUBEADM = KUBEADM_PODS.map(kubeadmManifest);
/** Slipway has replaced these, and what they held must not come back, even in a reset. */
const REPLACED = [
  ...MANIFESTS_OF_KUBEADM,
  unitPath('kubelet'),
  defaultsPath('kubelet'),
  ENCRYPTION,
  AUDIT_POLICY,
  AUTHENTICATION,
];
const OF_KUBELET = ['config.yaml', 'instance-config.yaml', 'kubeadm-flags.env'].map(
  (name) => `/var/lib/kubelet/${name}`,
);

function withoutKubeadm({ paths, adopted, units: { kubelet, ...units }, ...rest }: Inventory): Inventory {
  return {
    ...rest,
    paths: paths.filter((path) => !MANIFESTS_OF_KUBEADM.includes(path)),
    adopted: adopted.filter((path) => !REPLACED.includes(path)),
    units,
  };
}

/** Gives a line for each file that stays because a static pod needs it, as kube-vip does admin.conf. */
export async function forgetKubeadm(context: Context, request: InputOf<'forgetKubeadm'>): Promise<string[]> {
  const { settings } = request.scope;
  const remote = await context.tools.connect(settings, request.host);
  const { output } = await readKubeadm(context, remote);
  const { inventory } = await observe(context, remote, [], 'settled', { health: [], images: false });
  const userOf = (path: string): string | undefined =>
    output.names(MANIFESTS).find((name) => output.text(name)?.includes(path));
  const [spared = [], unused = []] = [true, false].map((isUsed) =>
    KUBEADM_KUBECONFIGS.filter((path) => !!userOf(path) === isUsed),
  );
  const gone = [...unused, ...KUBEADM_KEYS, ...(settings.etcd.external ? [] : KUBEADM_ETCD_KEYS), ...OF_KUBELET];
  const isDangling = gone.includes(output.text('root-kubeconfig') ?? '');
  await commitTo(
    context,
    request,
    writeFile(INVENTORY, JSON.stringify(withoutKubeadm(inventory))),
    ...REPLACED.map((path): Operation => ['drop_original', originalOf(path)]),
    ...(isDangling ? [['link', ROOT_KUBECONFIG, kubeconfigPath('admin')] satisfies Operation] : []),
    ...gone.map((path): Operation => ['remove', path]),
    ['empty', '/var/lib/kubelet/pki'],
    ...[`${KUBEADM_PKI}/etcd`, KUBEADM_PKI].map((path): Operation => ['remove_directory', path]),
    ['forget_all'],
  );
  return spared.map(
    (path) => `${path} stays, since ${userOf(path)} uses it. Nothing renews it, so give that pod other credentials.`,
  );
}
