// One host's kubelet and containerd, as settings of a cluster file.
import { containerdSettings, parseSettings } from '../../render/containerd-config.js';
import { inLayout, type Table } from '../../render/containerd-layout.js';
import { KUBELET_CONFIG } from '../../render/kubelet.js';
import { CONTAINERD_CONFIG, CONTAINERD_SOCKET, MANIFESTS, PORTS } from '../../render/paths.js';
import type { HostView } from '../../render/view.js';
import { parseYaml, refuse, type KubeadmHost } from '../kubeadm/host.js';
import { rendered, type Draft } from './draft.js';
import { beyond, tableOf, valueAt, type Leaf } from './tables.js';

/** Slipway issues and renews each host's certificates itself. */
const CREDENTIAL_KEYS = /^(authentication\.x509|tlsCertFile|tlsPrivateKeyFile|rotateCertificates|serverTLSBootstrap)\b/;
const REPLACED_FLAGS = [
  ...['config', 'kubeconfig', 'bootstrap-kubeconfig', 'hostname-override', 'node-ip', 'pod-infra-container-image'],
  ...['container-runtime-endpoint', 'rotate-certificates', 'rotate-server-certificates'],
];
const FIXED = { staticPodPath: MANIFESTS, healthzPort: PORTS.kubeletHealth };

export async function kubeletConfigOf(host: KubeadmHost): Promise<Table> {
  const path =
    host.kubeletFlags().get('config') ?? refuse("its kubelet has no --config, so this is not kubeadm's layout.");
  return parseYaml<Table>(path, (await host.files([path])).get(path) ?? refuse(`${path} is missing.`));
}

/** kubeadm writes out each setting that it leaves to the kubelet, as a zero. */
function isUnset([path, value]: Leaf): boolean {
  const isDefault = path[0] === 'healthzBindAddress' && value === '127.0.0.1';
  return (
    isDefault || value === '' || value === '0s' || value === null || (path[0] === 'logging' && Number(value) === 0)
  );
}

function describeKubelet({ notes }: Draft, host: KubeadmHost, view: HostView, config: Table): Table {
  const flags = host.kubeletFlags();
  const socket = flags.get('container-runtime-endpoint') ?? (config.containerRuntimeEndpoint as string | undefined);
  if (socket && socket.replace(/^(unix:\/\/)?(\/var)?/, '') !== CONTAINERD_SOCKET)
    refuse(`its kubelet uses the runtime at ${socket}, and Slipway needs containerd at ${CONTAINERD_SOCKET}.`);
  for (const [key, value] of Object.entries(FIXED))
    if ((config[key] ?? value) !== value) refuse(`its kubelet must have ${key}: ${value}, as kubeadm sets it.`);
  for (const [path = '', starts] of host.output
    .records('dropin')
    .filter(([path]) => !path?.endsWith('/10-kubeadm.conf'))) {
    if (starts !== '0') refuse(`${path} sets the kubelet's ExecStart. Move its flags to /etc/default/kubelet.`);
    notes.add(`${path} stays in force where it is, and a new host does not get it.`);
  }
  if (flags.get('config-dir')) notes.add(`${flags.get('config-dir')} stays in force, and a new host does not get it.`);
  for (const flag of REPLACED_FLAGS) flags.take(flag);

  const ours = rendered(view);
  const { containerRuntimeEndpoint, healthzPort, ...own } = config;
  const differing = beyond(
    { cgroupDriver: 'cgroupfs', ...own },
    parseYaml(KUBELET_CONFIG, ours.textOf(KUBELET_CONFIG)),
  );
  return {
    config: tableOf(differing.filter((leaf) => !isUnset(leaf) && !CREDENTIAL_KEYS.test(leaf[0].join('.')))),
    extraArgs: flags.beyond(ours.flagsOf('kubelet')),
  };
}

/** What the operator has changed, so that a new host gets it too, and what Slipway would otherwise change. */
function describeContainerd(draft: Draft, { output }: KubeadmHost, view: HostView): Table {
  if (output.text('containerd-kills') !== 'process')
    refuse("containerd's unit lacks KillMode=process, so a restart would end the containers. Add it.");
  const settingsIn = (text: string | undefined): Table => inLayout(3, parseSettings(text), CONTAINERD_CONFIG);
  const [defaults, live] = ['default', 'dump'].map((name) =>
    settingsIn(output.text(`containerd-${name}`) ?? refuse(`containerd config ${name} fails. Mend its settings.`)),
  );
  const { imports, disabled_plugins, ...theirs } = settingsIn(view.facts.containerdSettings?.text);
  const isEmpty = (value: unknown): boolean => value === '' || (Array.isArray(value) && value.length === 0);
  const changed = beyond(theirs, defaults).filter(([, value]) => !isEmpty(value));
  const kept = beyond(inLayout(3, containerdSettings(view), CONTAINERD_CONFIG), theirs).flatMap(
    ([path, ours]): Leaf[] => {
      const value = valueAt(live, path) ?? (path.at(-1) === 'SystemdCgroup' ? false : ours);
      return path.includes('registry') || path.length === 1 || isEmpty(value)
        ? []
        : beyond(tableOf([[path, value]]), tableOf([[path, ours]]));
    },
  );
  if ([imports ?? []].flat().length > 0)
    draft.notes.add("What containerd's settings import stays, and a new host does not get it.");
  const guarded = [...changed, ...kept].map(([path, value]): Leaf => {
    const isSecret = /^(password|auth|identitytoken|authorization)$/i.test(path.at(-1) ?? '');
    const hidden = (text: unknown): unknown => draft.attach(`containerd-${path.at(-1)}`, String(text));
    return [path, !isSecret ? value : Array.isArray(value) ? value.map(hidden) : hidden(value)];
  });
  return { config: tableOf(guarded) };
}

export function describeNode(draft: Draft, host: KubeadmHost, view: HostView, kubeletConfig: Table): Table {
  return {
    kubelet: describeKubelet(draft, host, view, kubeletConfig),
    containerd: describeContainerd(draft, host, view),
  };
}
