import { endpoint, sshAddress } from '../addresses.js';
import { choice, listOf, mapOf, matching, nonEmptyListOf, plainText, section, toggle } from '../fields.js';
import { labelKey, namespaceName, objectName } from '../names.js';
import { reference } from '../reference.js';
import { quantity } from './common.js';

const mountOptions = listOf(plainText).default([]).describe('Options for mounting the volume.');

const rbd = section({
  monitors: listOf(endpoint).default([]).describe("Ceph's monitors, unless the driver is configured already."),
  clusterId: matching(/^[\w.-]{1,36}$/, 'a ceph-csi cluster ID', 'Use up to 36 letters, digits, "-", "_" and ".".')
    .optional()
    .describe("The driver's name for that Ceph cluster; by default the class's name."),
  pool: plainText.describe('The pool that holds the images.'),
  user: plainText.describe('The Ceph user, without "client.".'),
  key: reference.describe("That user's key."),
  namespace: namespaceName.default('ceph-csi-rbd').describe("The driver's namespace, where the key is kept."),
});

const storageClass = section({
  name: objectName.describe("The StorageClass's name."),
  provisioner: labelKey.describe('aws-ebs, rbd, or the name of any other provisioner.'),
  default: toggle.default(false).describe('Whether claims that name no class get this one.'),
  parameters: mapOf(plainText, plainText).default({}).describe("The provisioner's parameters, such as type."),
  fsType: plainText.optional().describe('The file system that a CSI driver makes.'),
  reclaimPolicy: choice(['Delete', 'Retain']).default('Delete').describe('What becomes of a released volume.'),
  bindingMode: choice(['Immediate', 'WaitForFirstConsumer']).optional().describe('When a volume is made.'),
  expandable: toggle.default(false).describe('Whether claims may grow.'),
  mountOptions,
  rbd: rbd.optional().describe('Settings for the provisioner rbd.'),
});

const volume = section({
  name: objectName.describe("The PersistentVolume's name."),
  storageClass: objectName.optional().describe('The class that claims must ask for.'),
  capacity: quantity.describe('Its size.'),
  accessModes: nonEmptyListOf(choice(['ReadWriteOnce', 'ReadOnlyMany', 'ReadWriteMany']))
    .default(['ReadWriteOnce'])
    .describe('How it may be mounted.'),
  reclaimPolicy: choice(['Retain', 'Recycle']).default('Retain').describe('What becomes of it once released.'),
  mountOptions,
  nfs: section({
    server: sshAddress.describe("The server's address or DNS name."),
    path: matching(/^\//, 'an absolute path', 'Write the exported path, starting with /.').describe('The export.'),
  }).describe('The NFS export behind it.'),
});

export const storage = section({
  classes: listOf(storageClass).default([]).describe('StorageClasses.'),
  volumes: listOf(volume).default([]).describe('PersistentVolumes.'),
});
