// The formula's storage classes, of which the nfs kind is in truth a volume.
import { kubernetesName, type Context } from './context.js';
import type { Key } from './key.js';

function importVolume({ draft }: Context, key: Key, name: string | undefined): void {
  const spec = key.at('spec');
  const path = draft.push('addons.storage.volumes', { name }, key);
  draft.set([...path, 'storageClass'], kubernetesName(spec.at('name')), spec.at('name'));
  spec.at('capacity.storage').required("Add the volume's size, such as 10Gi: Kubernetes takes none without.");
  draft.copy(path, spec, { capacity: 'capacity.storage', reclaimPolicy: 'reclaim_policy' });
  draft.copy([...path, 'nfs'], spec.at('nfs'), { server: 'server', path: 'path' });
  const modes = spec.at('access_modes');
  if (modes.exists) draft.set([...path, 'accessModes'], modes.texts(), modes);
  if (!spec.at('reclaim_policy').exists) {
    spec.warn('has no reclaim_policy. A released volume is now retained, where the formula had it wiped (Recycle).');
  }
}

function importClass({ draft }: Context, key: Key, name: string | undefined, provisioner: string): void {
  const isDefault = key.at('default').isOn() || undefined;
  const path = draft.push('addons.storage.classes', { name, provisioner, default: isDefault }, key);
  if (provisioner === 'aws-ebs')
    draft.set([...path, 'parameters', 'type'], key.at('type').text() ?? 'gp2', key.at('type'));
  if (provisioner !== 'rbd') return;
  draft.set([...path, 'fsType'], key.at('fstype').text() ?? 'ext4', key.at('fstype'));
  draft.set([...path, 'rbd', 'monitors'], key.at('monitors').texts(), key.at('monitors'));
  draft.copy([...path, 'rbd'], key, { pool: 'pool', user: 'user_id' });
  const secret = key.at('user_key').required("Add the Ceph user's key.");
  draft.set([...path, 'rbd', 'key'], draft.file(`ceph-${name}`, secret.secret()), secret);
}

export function importStorage(context: Context, classes: Key, storage: Key): void {
  const owners = new Map<string, string>();
  for (const key of classes.entries()) {
    if (!key.at('enabled').isOn(true)) key.at('enabled').warn('was ignored by the states, and is by import.');
    const [own, shared] = [key.at('name'), key.at('spec.name')];
    const name = own.exists ? kubernetesName(own) : kubernetesName(key, key.name);
    const provisioner = key.at('provisioner').required('Write nfs, rbd or aws-ebs.').text();
    if (provisioner === 'nfs') importVolume(context, key, name);
    else if (provisioner) importClass(context, key, name, provisioner);

    const claimed = own.exists ? undefined : shared.text();
    if (claimed && owners.has(claimed)) {
      const fix = 'Give each its own. If they are to be one class, give each entry a name beside its provisioner.';
      shared.refuse(`${claimed} clashes with the same name in ${owners.get(claimed)}`, fix);
    } else if (claimed) owners.set(claimed, key.name);
  }
  if (storage.at('engine').text() === 'glusterfs') {
    storage.translate('GlusterFS volumes have left Kubernetes. Export them over NFS, under addons.storage.volumes.');
  }
}
