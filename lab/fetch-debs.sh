#!/bin/sh
# Downloads Debian packages with an apt state of its own, so that the machine's sources and lists stay as they are.
# Usage: fetch-debs.sh unpack DIRECTORY SUITE MIRROR PACKAGE...
#          unpacks just those packages into DIRECTORY, and notes the version of each in .PACKAGE.version
#        fetch-debs.sh repository DIRECTORY SUITE MIRROR STATUS PACKAGE...
#          makes DIRECTORY an apt repository of all that a system with the dpkg STATUS file lacks to install them
set -eu
action=$1 directory=$2 suite=$3 mirror=$4
shift 4
umask 022

work=$directory/.apt
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/empty"
: >"$work/status"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$work/sources.list"

private_apt() {
  apt-get -q -y -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/empty" \
    -o Dir::Etc::PreferencesParts="$work/empty" -o Dir::State::Lists="$work/lists" \
    -o Dir::State::Status="$work/status" -o Dir::State::extended_states="$work/extended_states" \
    -o Dir::Cache="$work" -o APT::Sandbox::User=root -o Acquire::Languages=none -o Acquire::Retries=3 \
    -o Acquire::Check-Valid-Until=false "$@"
}

private_apt update --error-on=any
cd "$work/archives"

case $action in
unpack)
  private_apt download "$@"
  for deb in *.deb; do
    dpkg-deb --extract "$deb" "$directory"
    dpkg-deb --field "$deb" Version >"$directory/.${deb%%_*}.version"
  done
  ;;
repository)
  cp "$1" "$work/status"
  shift
  private_apt install --download-only --no-install-recommends "$@"
  # Every host of every lab installs these, and xz would be most of the cost.
  for deb in *.deb; do
    file=$(dpkg-deb --field "$deb" Package).deb
    dpkg-deb --raw-extract "$deb" "$work/tree"
    dpkg-deb -Znone --build "$work/tree" "$directory/$file"
    rm -rf "$work/tree"
    {
      dpkg-deb --field "$deb"
      echo "Filename: ./$file"
      echo "Size: $(stat -c %s "$directory/$file")"
      echo "SHA256: $(sha256sum <"$directory/$file" | cut -d ' ' -f 1)"
      echo
    } >>"$directory/Packages"
  done
  cd "$directory"
  printf 'Date: %s\nSHA256:\n %s %s Packages\n' 'Sat, 01 Jan 2000 00:00:00 UTC' \
    "$(sha256sum <Packages | cut -d ' ' -f 1)" "$(stat -c %s Packages)" >Release
  ;;
esac

cd /
rm -rf "$work"
