/** The programs that Slipway takes from each maker's release. */
export const PROGRAMS = {
  kubernetes: ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kube-proxy', 'kubectl'],
  etcd: ['etcd', 'etcdctl', 'etcdutl'],
  containerd: ['containerd', 'containerd-shim-runc-v2', 'ctr'],
  runc: ['runc'],
  cni: ['bridge', 'host-local', 'loopback', 'portmap'],
};

export type Project = keyof typeof PROGRAMS;
