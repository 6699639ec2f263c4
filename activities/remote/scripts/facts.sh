# shellcheck shell=sh
# Reads what rendering depends on.
emit_output machine uname -m
emit_output cgroup-type stat -fc %T /sys/fs/cgroup
emit_output cgroup-controllers cut -d: -f2 /proc/1/cgroup
emit_output apparmor-parser command -v apparmor_parser
emit_output container systemd-detect-virt --container
emit_files /etc/os-release /etc/resolv.conf /run/systemd/resolve/resolv.conf /proc/swaps /proc/1/status \
  /proc/1/limits /proc/filesystems /sys/fs/cgroup/cgroup.controllers /sys/module/apparmor/parameters/enabled

# containerd is slow to start, so what it says is noted until the host boots or the program is replaced.
if program=$(command -v containerd); then
  memo=$RUN/digests/containerd-$(stat --dereference -c "$INODE" "$program")
  if ! { read -r version <"$memo"; } 2>/dev/null; then
    version=$(containerd --version) && mkdir -p "$RUN/digests" && echo "$version" >"$memo"
  fi 2>/dev/null
  emit line containerd "$version"
fi
