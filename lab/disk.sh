#!/bin/sh
# Gives a host a fresh disk: an overlay on the base image, with the host's identity and settings.
# Usage: disk.sh HOST_DIRECTORY BASE_ROOTFS HOST_NAME PUBLIC_KEY_FILE
set -eu
directory=$1 base=$2 name=$3 public_key=$4
umask 022

# The keys lie beside the disk, so that they outlive a wipe.
mkdir -p "$directory/keys"
cd "$directory"
[ -e keys/ssh_host_ed25519_key ] || ssh-keygen -q -N '' -C "$name" -t ed25519 -f keys/ssh_host_ed25519_key
[ -e keys/ssh_host_ecdsa_key ] || ssh-keygen -q -N '' -C "$name" -t ecdsa -f keys/ssh_host_ecdsa_key
[ -e keys/ssh_host_rsa_key ] || ssh-keygen -q -N '' -C "$name" -t rsa -b 2048 -f keys/ssh_host_rsa_key

mkdir -p rootfs disk/upper disk/work
# volatile skips syncs. Nothing is lost by it, since the overlay stays mounted while its host reboots.
layers="lowerdir=$base,upperdir=$directory/disk/upper,workdir=$directory/disk/work"
mount -t overlay overlay -o "$layers,volatile" rootfs 2>/dev/null || mount -t overlay overlay -o "$layers" rootfs
cd rootfs

echo "$name" >etc/hostname
printf '127.0.0.1 localhost\n127.0.1.1 %s\n::1 localhost ip6-localhost ip6-loopback\n' "$name" >etc/hosts
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
cp -p ../keys/ssh_host_* etc/ssh/

install -D -m 600 "$public_key" root/.ssh/authorized_keys
install -D -m 600 "$public_key" home/ops/.ssh/authorized_keys
chmod 700 root/.ssh home/ops/.ssh
chown -R --reference=home/ops home/ops/.ssh
echo 'ops ALL=(ALL:ALL) NOPASSWD: ALL' >etc/sudoers.d/ops
chmod 440 etc/sudoers.d/ops
# Hosts may not control the kernel's auditing, which this module needs when the lab was started from a login.
sed -i /pam_loginuid/d etc/pam.d/sshd

echo 'deb [trusted=yes] file:/srv/apt ./' >etc/apt/sources.list
cat >etc/apt/apt.conf.d/lab <<'END'
Acquire::Languages "none";
Dpkg::Use-Pty "false";
END
