# shellcheck shell=sh
# Tries one of the operator's checks for $2 seconds at most: with $1 `command` the script on stdin, and otherwise the URL
# in the curl configuration on stdin. $3 has the names of the hosts that are being proved.
if [ "$1" = command ]; then
  umask 077
  mkdir -p "$RUN" && scratch=$(mktemp -d "$RUN/check.XXXXXXXX") || exit 1
  trap 'rm -rf "$scratch"' EXIT
  trap 'exit 1' HUP PIPE TERM
  cat >"$scratch/script"
  HOME=/root SLIPWAY_HOSTS=$3 timeout --kill-after 2 "$2" sh "$scratch/script" </dev/null >"$scratch/said" 2>&1
  emit exit $?
  emit_output said tail -c 8000 "$scratch/said"
else
  status=$(curl --disable --silent --globoff --max-time "$2" --output /dev/null --write-out '%{http_code}' --config -)
  emit exit $?
  emit status "$status"
fi
