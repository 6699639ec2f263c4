# shellcheck shell=sh
# Reads all that may tell why this host is unwell. $1 is its Node's name, $2 how many lines of each log are wanted, and
# the daemons follow. It writes nothing, since the disk may be full, and it waits for no commit.
node=$1 most=$2
shift 2

# Prints a server's answer, and then its status or curl's error.
answer() {
  curl --disable --silent --show-error --noproxy '*' --max-time 8 --write-out '\nHTTP %{http_code}\n' "$@" </dev/null 2>&1
}

# Asks the API server for this Node as the kubelet does, with its address and its credentials.
as_kubelet() {
  server=$(sed -n 's/^ *server: *//p' /etc/kubernetes/kubelet.kubeconfig)
  [ -n "$server" ] || return 1
  answer --cacert /etc/kubernetes/ssl/ca-kubernetes-chain.crt --cert /etc/kubernetes/ssl/kubelet.crt \
    --key /etc/kubernetes/ssl/kubelet.key --output /dev/null "$server/api/v1/nodes/$node" || true
}

ask() {
  case $1 in
    kubelet-api) as_kubelet ;;
    etcd-alarms) [ -f /etc/kubernetes/health/etcd.curl ] && etcd_control --dial-timeout 2s --command-timeout 3s alarm list ;;
    containerd) timeout 8 ctr version >/dev/null || echo "ctr version exited $?" ;;
    *) [ -f "/etc/kubernetes/health/$1.curl" ] && { answer --insecure --config "/etc/kubernetes/health/$1.curl" || true; } ;;
  esac
}

# First, so that the caller knows within what time it was read.
emit_output time date +%s
# Side by side, since each may hang. Only short writes to one pipe stay whole.
for daemon in kubelet-api etcd-alarms "$@"; do
  { said=$(ask "$daemon" 2>/dev/null) && emit text "answer:$daemon" "$(printf %s "$said" | tail -c 2800 | base64 -w0)"; } &
done
wait

emit_file "$STATE/identity"
emit_file "$STATE/inventory.json"
emit_output pods running_pods
emit_output manifests ls -d /etc/kubernetes/manifests/*
for daemon; do
  emit_output "unit:$daemon" systemctl show "$daemon.service" \
    --property LoadState,ActiveState,SubState,Result,NRestarts,ExecMainStatus,StandardOutput
  emit_output "journal:$daemon" timeout 20 journalctl --quiet --no-pager --no-hostname --all --output short-unix --lines "$most" --unit "$daemon.service"
  emit_output "file:$daemon" tail -n "$most" "/var/log/$daemon.log"
  emit_output "written:$daemon" stat -c %Y "/var/log/$daemon.log"
done
emit_output disks sh -c 'timeout 5 df -k --output=target,size,avail,itotal,iavail "$@"; true' - \
  / /var/log /var/lib/slipway /var/lib/etcd /var/lib/containerd /var/lib/kubelet
emit_output listeners ss --no-header --listening --tcp --numeric --processes
emit_output system uname -srm
emit_files /proc/loadavg /proc/meminfo /etc/os-release
