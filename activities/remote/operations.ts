/**
 * Every `op_` function of the commit scripts, with its arguments. Only the last argument may be empty, and a `text` has
 * been through `escaped`. A mode is in octal.
 */
interface Arguments {
  // commit-guards.sh
  step: [name: string];
  unchanged: [path: string, sha256: string];
  fence: [token: string];
  identity: [text: string];
  release: [keepWithheld?: 'failed'];
  // commit-files.sh
  publish: [];
  file: [path: string, modeAndOwner: string, text: string];
  create: [path: string, mode: string, text: string];
  link: [path: string, target: string];
  binary: [path: string, sha256: string];
  directory: [path: string, mode: string];
  remove: [path: string];
  remove_directory: [path: string];
  empty: [directory: string];
  set_aside: [from: string, to: string];
  move_if_room: [from: string, to: string];
  keep: [path: string, kept: string];
  keep_original: [path: string, original: string];
  give_back: [path: string, original: string];
  drop_original: [original: string];
  rescue: [path: string, copy: string];
  restore: [path: string, kept: string];
  journal: [path: string, text: string, runsKept: number];
  forget: [journal: string];
  forget_all: [];
  clear_stage: [];
  // commit-system.sh
  packages: [family: string, names: string, proxySettings: string];
  offline: [];
  user: [name: string];
  module: [name: string];
  sysctl: [name: string, value: string];
  image: [sha256: string, name: string];
  request: [methodAndPath: string, header: string, text: string];
  send: [];
  // commit-services.sh
  reload: [];
  enable: [service: string];
  disable: [service: string];
  start: [service: string, only?: 'if-noted'];
  await: [service: string, seconds: number];
  stop: [service: string];
  tidy: [service: string];
  // commit-pods.sh
  await_pod: [pod: string, digest: string, seconds: number];
  await_no_pod: [pod: string, seconds: number];
  await_no_kubeadm_pod: [pod: string, url: string, seconds: number];
  await_kubeadm_pod: [pod: string, url: string, seconds: number];
  // commit-flags.sh
  check_flags: [daemon: string, text: string, image: string];
  begin_check: [daemon: string, text: string, image: string];
  end_checks: [];
  // commit-etcd.sh
  first_start: [text: string];
  etcd: [words: string, seconds: number];
  clear_alarm: [];
  etcd_size: [];
  compact: [];
  snapshot: [directory: string];
  stop_control_plane: [seconds: number];
  unpack: [snapshot: string, member: string, clusterToken: string];
  swap: [run: number];
  // commit-node.sh
  uncordon: [nodes: string];
  delete_nodes: [seconds: number, nodes: string];
  command: [run: number, text: string];
  reboot: [run: number];
  // commit-reset.sh
  remove_pods: [];
  empty_kubelet: [];
  remove_chains: [];
  put_back: [path: string, original: string];
  resume: [service: string, enabled: string, active: string];
  spare_copies: [];
  restart_if_running: [service: string];
}

/** One line of a commit. */
export type Operation = { [Name in keyof Arguments]: [name: Name, ...args: Arguments[Name]] }[keyof Arguments];
