# shellcheck shell=sh
# For the scripts that put files on the stage, from which a commit takes each by its SHA-256.
umask 077
part=$STATE/stage/.part.$$

# Ends the script if write token $1 has been overtaken.
open_stage() {
  require_token "$1"
  trap 'rm -f "$part"' EXIT
  mkdir -p "$STATE/stage" || exit 1
}

# Keeps what has been written to $part, if its SHA-256 is $1.
keep_part() {
  # Several times faster than sha256sum, which does not use the processor's SHA instructions everywhere. A bare host lacks it.
  if command -v openssl >/dev/null; then digest=$(openssl dgst -sha256 -r "$part"); else digest=$(sha256sum "$part"); fi || return 1
  if [ "${digest%% *}" != "$1" ]; then
    emit fail "its SHA-256 is ${digest%% *}, not $1"
    return 1
  fi
  sync "$part" && mv "$part" "$STATE/stage/$1" && emit staged "$1"
}
