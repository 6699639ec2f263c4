#!/bin/sh
# A host's first process: fences off the kernel settings it shares with the machine, then becomes systemd.
set -eu
umask 022

mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys

mkdir /run/lab
cover() {
  file=/run/lab/$(basename "$1")
  echo "$2" >"$file"
  mount --bind "$file" "$1"
}
# The kubelet insists on these six values.
cover /proc/sys/vm/overcommit_memory 1
cover /proc/sys/vm/panic_on_oom 0
cover /proc/sys/kernel/panic 10
cover /proc/sys/kernel/panic_on_oops 1
cover /proc/sys/kernel/keys/root_maxkeys 1000000
cover /proc/sys/kernel/keys/root_maxbytes 25000000
cover /proc/sys/kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
# The machine's swap is not the host's to see, or to turn off.
[ ! -e /proc/swaps ] || cover /proc/swaps "$(head -n 1 /proc/swaps)"

# The kubelet needs it to exist.
ln -s /dev/null /dev/kmsg
mount --make-rshared /
# From release 256, systemd runs on cgroup v1 only when it is told to.
exec /sbin/init SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1
