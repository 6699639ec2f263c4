# shellcheck shell=sh
# Reads what rendering depends on.
emit_output machine uname -m
emit_output links ip -oneline address show scope global
emit_output cgroup-controllers cut -d: -f2 /proc/1/cgroup
emit_output apparmor-parser command -v apparmor_parser
emit_output container systemd-detect-virt --container
emit_files /etc/os-release /etc/resolv.conf /run/systemd/resolve/resolv.conf /proc/1/status /proc/1/limits \
  /proc/filesystems /proc/sys/kernel/osrelease /sys/fs/cgroup/cgroup.controllers /sys/fs/selinux/enforce \
  /sys/module/apparmor/parameters/enabled /sys/class/net/*/mtu
[ ! -L /etc/containerd/config.toml ] || emit_file /etc/containerd/config.toml

# Slipway's own containerd comes with this link. Any other is slow to start, so what it says is noted until the host
# boots or the program is replaced.
if [ ! -L /opt/slipway/bin/runc ] && program=$(command -v containerd); then
  memo=$RUN/digests/containerd-$(stat --dereference -c "$INODE" "$program")
  if ! { read -r version <"$memo"; } 2>/dev/null; then
    version=$(containerd --version) && mkdir -p "$RUN/digests" && echo "$version" >"$memo"
  fi 2>/dev/null
  emit line containerd "$version"
fi
