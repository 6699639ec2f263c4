#!/bin/sh
# Turns a host's files into the disks of a virtual machine: one for the system, and one for swap.
# Usage: vm-disk.sh HOST_DIRECTORY REPOSITORY NETWORK_FILE_TEXT
set -eu
cd "$1"
umask 022

cp -aT "$2" rootfs/srv/apt
printf %s "$3" >rootfs/etc/systemd/network/10-lab.network
printf '%s\n' '/dev/nvme0n1 / ext4 defaults 0 0' '/dev/nvme0n2 none swap sw,x-systemd.device-timeout=600 0 0' \
  >rootfs/etc/fstab
chroot rootfs systemctl --quiet enable systemd-networkd.service

# Under emulation these take minutes, and a host does without them.
sed -i /pam_systemd/d rootfs/etc/pam.d/common-session
find rootfs/etc/apparmor.d -maxdepth 1 -type f -delete
for unit in systemd-firstboot.service systemd-logind.service getty.target apt-daily.timer apt-daily-upgrade.timer; do
  ln -sf /dev/null "rootfs/etc/systemd/system/$unit"
done

cp rootfs/boot/vmlinuz-* disk/kernel
mke2fs -q -t ext4 -d rootfs disk/system.raw 16G
truncate -s 512M disk/swap.raw
chmod 600 disk/swap.raw
mkswap -q disk/swap.raw
