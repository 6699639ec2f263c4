# shellcheck shell=sh
# Sends the requests on stdin, which only read or are dry runs.
umask 077
mkdir -p "$RUN" && scratch=$(mktemp -d "$RUN/api.XXXXXXXX") || exit 1
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP PIPE TERM
send_requests "$scratch" "$(cat)" || true
