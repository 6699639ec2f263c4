#!/bin/sh
# Stands in for a few programs on a lab host, and holds Slipway's real scripts at a chosen point until a test lets go.
# /traps/POINT arms a point, with a number from 0 to 999 that says how far into a commit to stop.
real=$(PATH=/usr/local/bin:/usr/bin:/bin command -v "${0##*/}")

# shellcheck disable=SC2016
HOLD='hold() {
  [ -e "/traps/$1" ] || return 0
  [ ! -e "/traps/$1.fail" ] || { : >"/traps/$1.failed"; echo "injected fault at $1: Input/output error" >&2; exit 1; }
  mv "/traps/$1" "/traps/$1.held" 2>/dev/null || return 0
  while [ -e "/traps/$1.held" ]; do sleep 0.05; done
}'
eval "$HOLD"

# A write of the record is also named for what it says of the latest run.
milestone_of() {
  case $(sed -n '/slipway\/record.json/s/.*"runId"//p' "$1") in
    *'"finishedAt"'*) echo record-end ;;
    *'"undo":{"after":'[1-9]*) echo commit-point ;;
  esac
}

# A commit on a host marks its steps, and one through the API server names its step in the journal. An action that is
# no resource is known by its operation.
points_of() {
  if grep -q '^forget' "$1"; then
    if grep -q '^reload' "$1"; then echo rollback; else echo rollback-objects; fi
  elif grep -q '^unchanged' "$1"; then
    echo claim
  elif grep -q 'slipway/record.json' "$1"; then
    echo record
    milestone_of "$1"
  else
    sed -n 's/^step\t//p; s/^journal\t.*\t{"version":1,"step":"\([a-z-]*\)".*/\1/p' "$1" | sort -u
    sed -En 's/^(snapshot|unpack|swap|uncordon)\t.*/\1/p; s/^etcd\tmember ([a-z]+).*/etcd-\1/p
      s/^delete_nodes\t.*/delete-node/p; s/^release$/clean/p' "$1"
  fi
}

# The line of file $1 before which to stop in step $2, at depth $3. What comes before any mark is the first step's.
# With $4 set, it is the step's last write at the latest, so that a disk which fills up there is noticed.
line_of() {
  awk -F '\t' -v point="$2" -v depth="$3" -v writes="$4" '
    NR == FNR { if ($1 == "step" && step == "") step = $2; next }
    $1 == "step" { step = $2; next }
    step == "" || step == point { lines[++count] = FNR; if ($1 ~ /^(file|journal|binary|packages)$/) last = count }
    END { print lines[1 + int((writes && last ? last : count) * depth / 1000)] }' "$1" "$1"
}

case "${0##*/} $*" in
  'systemd-run '*/run/slipway/jobs/*)
    for job; do :; done
    [ -f "$job/operations" ] || exec "$real" "$@"
    for point in $(points_of "$job/operations"); do
      [ -e "/traps/$point" ] || continue
      if [ -e "/traps/$point.fail" ]; then writes=; else writes=yes; fi
      line=$(line_of "$job/operations" "$point" "$(/bin/cat "/traps/$point")" "$writes")
      sed -i "${line}i hold\\t$point" "$job/operations"
      printf '%s\n' "$HOLD" 'op_hold() { hold "$@"; }' "$(/bin/cat "$job/script")" >"$job/script"
    done
    ;;
  'cat ')
    case $(readlink "/proc/$$/fd/1") in /var/lib/slipway/stage/*)
      dd bs=65536 count=4 iflag=fullblock 2>/dev/null
      hold upload
      ;;
    esac
    ;;
  'gzip -dc')
    "$real" -dc | cat
    exit
    ;;
  'dd '*count_bytes*/stage/*) hold upload ;;
  'df '*) hold preflight ;;
  'flock /run/slipway/lock true') hold observe ;;
  'timeout '*' get nodes '*'"Ready"'*) hold ready ;;
  'timeout '*' get node '*' --watch '*) hold node-ready ;;
  'kubectl '*' drain '*) hold "drain-$(echo "$*" | sed 's/.* drain \([^ ]*\).*/\1/')" ;;
  'etcdctl '*' snapshot save '*/backup.*) hold backup-take ;;
  'dd if='*/backup.*) hold backup-read ;;
  'nsenter '*' socat -T '*) hold proof ;;
  'mktemp '*/last-backup.*) hold backup-note ;;
esac
exec "$real" "$@"
