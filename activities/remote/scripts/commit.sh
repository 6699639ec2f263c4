# shellcheck shell=sh
# Runs the operations of the job in directory $1 under the host's lock. Each line is a name and its arguments.
JOB=$1
# shellcheck disable=SC2034
STARTED=$(date +%s)
operations=$(cat "$JOB/operations") || exit
exec >>"$JOB/output" 2>&1 </dev/null 9>"$RUN/lock"
# They may hold secrets.
rm "$JOB/payload" "$JOB/operations"

finish() {
  status=$?
  drop_drafts
  # What fails because the host is shutting down has no verdict, and is tried again.
  if [ "$status" -eq 0 ] || [ "$(systemctl is-system-running)" != stopping ]; then emit exit "$status"; fi
}

operate() {
  [ $# -le 4 ] || fail "the operation $1 has more than three arguments"
  case $1 in file | link | directory) ;; *) op_publish ;; esac
  "op_$1" "${2-}" "${3-}" "${4-}"
}

trap finish EXIT
trap 'fail "it was stopped, or reached its time limit"' TERM
set -e

flock 9
each_record operate "$operations"
op_publish
