#!/bin/sh
# Copies a root file system, and installs packages in the copy.
# Usage: extend-image.sh DIRECTORY BASE_ROOTFS REPOSITORY PACKAGE...
set -eu
root=$1/rootfs base=$2 repository=$3
shift 3
umask 022

cp -a "$base" "$root"
cp -a "$repository" "$root/srv/apt"
echo 'deb [trusted=yes] file:/srv/apt ./' >"$root/etc/apt/sources.list"
# No service starts, and no initrd is made: the kernel has what it needs to find its disk.
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod 755 "$root/usr/sbin/policy-rc.d"
# shellcheck disable=SC2016
DEBIAN_FRONTEND=noninteractive INITRD=No unshare --mount chroot "$root" sh -ec '
  mount -t proc proc /proc
  apt-get -q update
  apt-get -qy install --no-install-recommends "$@"' - "$@"
rm -rf "$root/usr/sbin/policy-rc.d" "$root/srv/apt" "$root"/var/cache/apt/*.bin "$root"/var/lib/apt/lists/*_*

# Debian installs these beside the usual programs, where Ubuntu has them in their place.
cd "$root"
for program in usr/lib/cargo/bin/coreutils/*; do
  [ ! -e "$program" ] || ln -sf "/$program" usr/local/bin/
done
[ ! -e usr/bin/sudo-rs ] || ln -sf /usr/bin/sudo-rs usr/local/bin/sudo
