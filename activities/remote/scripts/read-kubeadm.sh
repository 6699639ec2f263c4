# shellcheck shell=sh
# Reads what kubeadm has made of a host, and how its kubelet and containerd run.
cd /etc/kubernetes 2>/dev/null || exit 0
for path in "$PWD"/manifests/* "$PWD"/pki/*.crt "$PWD"/pki/etcd/*.crt; do emit_file "$path"; done
emit_output hostname uname -n
emit_output joined test -f kubelet.conf
emit_output endpoint sed -n 's/^ *server: *//p' admin.conf
emit_output kubespray sh -c '[ -L pki ] || [ -f /etc/etcd.env ] || [ -f kubelet.env ]'
emit_output kubelet-certificate sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' /var/lib/kubelet/pki/kubelet-client-current.pem
emit_output root-kubeconfig readlink /root/.kube/config

process=$(systemctl show --value --property MainPID kubelet.service)
[ "${process:-0}" = 0 ] || emit text kubelet "$(base64 -w0 "/proc/$process/cmdline")"
for path in $(systemctl show --value --property DropInPaths kubelet.service); do
  emit dropin "$path" "$(grep -c '^ *ExecStart=' "$path")"
done
emit_output containerd-kills systemctl show --value --property KillMode containerd.service
if [ -n "$1" ]; then
  emit_output containerd-default containerd config default
  emit_output containerd-dump containerd config dump
fi
