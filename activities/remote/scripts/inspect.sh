# shellcheck shell=sh
# Reads what only preflight looks at.
emit_output time date +%s
emit_output init ls -d /run/systemd/system
emit_output free-kib sh -c 'df -k --output=avail /var/lib /opt; true'
emit_output etcd-data ls -A /var/lib/etcd
emit_output manifests ls /etc/kubernetes/manifests
emit_output cni ls /etc/cni/net.d
emit_output cluster-files sh -c 'ls -d "$@"; true' - /etc/kubernetes/admin.conf /etc/kubernetes/kubelet.conf \
  /etc/kubernetes/kubelet.kubeconfig /etc/kubernetes/pki/ca.crt /var/lib/kubelet/config.yaml /etc/rancher/k3s /var/lib/k0s
emit_output default-routes6 grep -E '^0{32} 00 ' /proc/net/ipv6_route
emit_output always-accept-ra grep -lx 2 /proc/sys/net/ipv6/conf/*/accept_ra
emit_output routes sh -c 'ip -4 route && ip -6 route'
emit_files /proc/net/tcp /proc/net/tcp6 /proc/net/udp /proc/net/udp6 /proc/net/fib_trie /proc/net/if_inet6
