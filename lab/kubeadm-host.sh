#!/bin/sh
# Runs on a lab host, and leaves it as kubeadm's packages and its installation guide do. The programs are in /usr/bin.
set -eu
apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qqy install --no-install-recommends containerd runc containernetworking-plugins \
  iptables nftables conntrack curl >/dev/null
mkdir -p /opt/cni /etc/cni/net.d /etc/kubernetes/manifests /usr/lib/systemd/system/kubelet.service.d
cp -a /usr/lib/cni /opt/cni/bin
printf '%s = 1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables >/etc/sysctl.d/kubernetes.conf
/lib/systemd/systemd-sysctl /etc/sysctl.d/kubernetes.conf

cat >/etc/containerd/config.toml <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:3.10"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
END
cat >/usr/lib/systemd/system/kubelet.service <<'END'
[Unit]
StartLimitIntervalSec=0
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
END
cat >/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
END
echo KUBELET_EXTRA_ARGS= >/etc/default/kubelet
systemctl daemon-reload
systemctl --quiet enable kubelet
systemctl restart containerd
