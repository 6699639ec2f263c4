# shellcheck shell=sh
# Stages stdin under its SHA-256 ($2), unless write token $1 has been overtaken.
umask 077
require_token "$1"
part=$STATE/stage/.$2.$$
trap 'rm -f "$part"' EXIT
mkdir -p "$STATE/stage" && cat >"$part" || exit 1
# Several times faster than sha256sum, which does not use the processor's SHA instructions everywhere.
digest=$(openssl dgst -sha256 -r "$part") || exit 1
if [ "${digest%% *}" != "$2" ]; then
  emit fail "its SHA-256 is ${digest%% *}, not $2"
  exit 1
fi
sync "$part" && mv "$part" "$STATE/stage/$2"
