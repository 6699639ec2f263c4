# shellcheck shell=sh
# Stages the payload on stdin, checks it against SHA-256 $1, and runs it for at most $2 seconds.
# The job is a transient unit, so it ends whole even if this connection does not.
umask 077
mkdir -p "$RUN/jobs" && job=$(mktemp -d "$RUN/jobs/XXXXXXXX") || exit 1
trap 'rm -rf "$job"' EXIT
trap '' HUP PIPE
cat >"$job/payload" || exit 1
[ "$(sha256sum <"$job/payload")" = "$1  -" ] || exit 1

head -n 1 "$job/payload" | base64 -d >"$job/script" && tail -n +2 "$job/payload" >"$job/operations" || exit 1
: >"$job/output"
systemd-run --quiet --collect --unit "slipway-${job##*/}" --description 'Slipway commit' --service-type oneshot \
  --property "TimeoutStartSec=$2" --setenv "PATH=$PATH" --setenv LC_ALL=C --setenv HOME=/root \
  /bin/sh "$job/script" "$job" </dev/null &
tail -n +1 -f -s 0.02 --pid $! "$job/output"
wait
