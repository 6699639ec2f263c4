# shellcheck shell=sh
# Reads the objects named on stdin, and all of the kinds in $1. Each `kubectl` that fails gives a `failed` record.
list() {
  objects=$(kube get --request-timeout 20s --output json --show-managed-fields "$@") || emit failed
  emit objects "$(printf %s "$objects" | base64 -w0)"
}
named=$(cat)
# kubeadm's API server has no health check of Slipway's.
[ ! -f /etc/kubernetes/health/kube-apiserver.curl ] || probe kube-apiserver >/dev/null || exit 1
# Side by side, and printed one after the other.
{ [ -z "$1" ] || list "$1"; } | {
  second=$([ -z "$named" ] || printf %s "$named" | list --ignore-not-found --filename -)
  cat
  printf '%s\n' "$second"
}
