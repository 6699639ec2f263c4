# shellcheck shell=sh disable=SC2034
# Goes after api.sh, so that requests go to the server at $1 with kubeadm's admin.conf.
address=$1

log_in() {
  server=$address ca=/etc/kubernetes/pki/ca.crt pair=$PWD/admin
  sed -n 's/^ *client-certificate-data: *//p' /etc/kubernetes/admin.conf | base64 -d >"$pair.crt"
  sed -n 's/^ *client-key-data: *//p' /etc/kubernetes/admin.conf | base64 -d >"$pair.key"
}
