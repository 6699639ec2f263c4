export { ADDON_IMAGES, addonImageArchives } from './addon-images.js';
export { ensureArtifacts, PROBE_IMAGE } from './artifacts.js';
export { labDown } from './down.js';
export { buildWithKubeadm } from './kubeadm.js';
export { type Lab, openLab } from './lab.js';
export type { Registry } from './registry.js';
export { NETWORKS } from './state.js';
export { SYSTEM_NAMES } from './systems.js';
export { type LabOptions, labUp } from './up.js';
