# Tells kube-bench where Slipway keeps each file. docs/hardening.md says how to use it.
# Of several paths, kube-bench takes the first that exists: a static pod's manifest, or else the unit.
master:
  apiserver:
    confs: [/etc/kubernetes/manifests/kube-apiserver.manifest, /etc/systemd/system/kube-apiserver.service]
  controllermanager:
    confs:
      - /etc/kubernetes/manifests/kube-controller-manager.manifest
      - /etc/systemd/system/kube-controller-manager.service
    kubeconfig: [/etc/kubernetes/controller-manager.kubeconfig]
  scheduler:
    confs: [/etc/kubernetes/manifests/kube-scheduler.manifest, /etc/systemd/system/kube-scheduler.service]
    kubeconfig: [/etc/kubernetes/scheduler.kubeconfig]
  etcd: &etcd
    confs: [/etc/systemd/system/etcd.service]
    datadirs: [/var/lib/etcd]

etcd:
  etcd: *etcd

node:
  kubelet:
    svc: [/etc/systemd/system/kubelet.service]
    confs: [/etc/kubernetes/kubelet.yaml]
    kubeconfig: [/etc/kubernetes/kubelet.kubeconfig]
    cafile: [/etc/kubernetes/ssl/ca-kubernetes.crt]
  proxy:
    svc: [/etc/systemd/system/kube-proxy.service]
    confs: [/etc/kubernetes/kube-proxy.yaml]
    kubeconfig: [/etc/kubernetes/kube-proxy.kubeconfig]
