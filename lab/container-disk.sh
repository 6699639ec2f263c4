#!/bin/sh
# Fits a host's files to life in a container.
# Usage: container-disk.sh HOST_DIRECTORY
set -eu
cd "$1"
umask 022
mkdir -p disk/containerd disk/kubelet disk/etcd
cd rootfs

# These would change or read the kernel that hosts share with the machine, or wake up to no purpose.
for unit in systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service systemd-remount-fs.service \
  systemd-random-seed.service systemd-pstore.service systemd-journald-audit.socket modprobe@.service \
  sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount \
  dev-hugepages.mount proc-sys-fs-binfmt_misc.mount proc-sys-fs-binfmt_misc.automount \
  getty.target console-getty.service apt-daily.timer apt-daily-upgrade.timer fstrim.timer \
  e2scrub_all.timer e2scrub_reap.service; do
  ln -sf /dev/null "etc/systemd/system/$unit"
done
mkdir -p etc/systemd/journald.conf.d
printf '[Journal]\nReadKMsg=no\nAudit=no\n' >etc/systemd/journald.conf.d/lab.conf

# A container cannot reboot itself. It leaves word, and power.sh boots it again.
install -D -m 755 /dev/stdin usr/lib/systemd/system-shutdown/lab <<'END'
#!/bin/sh
[ "$1" != reboot ] || : >/.rebooting
END
