# shellcheck shell=sh
# Operations that take a cluster off a host.

# Removes the containers and network namespaces of pods whose processes have been killed.
op_remove_pods() {
  for container in $(timeout 10 ctr -n k8s.io containers ls -q 2>/dev/null); do
    { ctr -n k8s.io tasks rm --force "$container"; ctr -n k8s.io containers rm "$container"; } >/dev/null 2>&1 || true
  done
  # From containerd 2 a pod's sandbox is a record of its own, and its shim outlives the last task.
  for sandbox in $(timeout 10 ctr -n k8s.io sandboxes list 2>/dev/null | sed '1d; s/ .*//'); do
    ctr -n k8s.io sandboxes remove --force "$sandbox" >/dev/null 2>&1 || true
  done
  grep -slxzF k8s.io /proc/[0-9]*/cmdline | while IFS=/ read -r _ _ process _; do
    case $(tr '\0' ' ' <"/proc/$process/cmdline") in *containerd-shim*' -namespace k8s.io '*) kill -s KILL "$process" ;; esac
  done 2>/dev/null || true
  for path in /run/netns/cni-* /run/containerd/io.containerd.grpc.v1.cri/sandboxes/*/shm; do
    { umount "$path" && rm -rf "$path"; } 2>/dev/null || true
  done
}

# Empties the kubelet's directory. A volume that cannot be unmounted is reported, and nothing in it is touched.
op_empty_kubelet() {
  [ -d /var/lib/kubelet ] || return 0
  findmnt -rn -o TARGET | grep '^/var/lib/kubelet/' | sort -r | while read -r escaped; do
    target=$(env printf %b "$escaped")
    umount "$target" 2>/dev/null || ! mountpoint -q "$target" || emit left "$target"
  done
  # A bind mount shows the directory without what is mounted in it, even from the same file system.
  # shellcheck disable=SC2016
  unshare --mount sh -c 'mkdir "$0" && mount --bind /var/lib/kubelet "$0" && rm -rf "$0"/* "$0"/.[!.]*' "$JOB/kubelet" \
    2>/dev/null || true
  op_remove_directory /var/lib/kubelet
  rm -rf --one-file-system /var/log/pods /var/log/containers
}

# Removes the chains of Kubernetes and of the pod network, and the jumps to them. Other rules and all policies stay.
op_remove_chains() {
  for program in iptables ip6tables; do
    "$program-save" 2>/dev/null | while read -r line; do
      case $line in
        \**) echo "$line" && chains= ;;
        :KUBE-* | :SLIPWAY-*) echo "$line" && chain=${line%% *} && chains="$chains ${chain#:}" ;;
        '-A KUBE-'* | '-A SLIPWAY-'*) ;;
        '-A '*' -j KUBE-'* | '-A '*' -j SLIPWAY-'*) printf '%s\n' "-D ${line#-A }" ;;
        COMMIT) for chain in $chains; do echo "-X $chain"; done && echo COMMIT ;;
      esac
    done | "$program-restore" -w --noflush 2>/dev/null || true
  done
}

# Puts original $2 at $1 for good. What has been put back already is no error.
op_put_back() {
  if exists "$(place_of "$2")" && ! is_directory "$1"; then
    op_give_back "$@"
    op_drop_original "$2"
  fi
}

# Enables service $1 if $2 is true, and starts it if $3 is. Whether it still works is for its owner to see.
op_resume() {
  op_reload
  [ "$2" != true ] || op_enable "$1" 2>/dev/null || true
  [ "$3" != true ] || systemctl --quiet --no-block start "$1.service" 2>/dev/null || true
}

# The state directory is about to go. Others' files of which it has the only copy move to a directory beside it.
op_spare_copies() {
  # The journal's links to them would count as other copies.
  drop_kept "$STATE"/journal/*/*.at
  rm -rf "$STATE/journal"
  for original in "$STATE"/originals/*; do
    original=${original%.at}
    kept=$(place_of "$original")
    if [ "$(stat -c %h "$kept" 2>/dev/null)" = 1 ]; then
      op_set_aside "$kept" "$STATE/overwritten/originals/${original##*/}"
    fi
  done
  [ -d "$STATE/overwritten" ] || return 0
  spared=$STATE-kept/$(date -u +%Y%m%dT%H%M%SZ)
  install -d -m 700 "$STATE-kept"
  op_set_aside "$STATE/overwritten" "$spared"
  emit spared "$spared"
}

op_restart_if_running() { systemctl try-restart "$1.service" 2>/dev/null || true; }
