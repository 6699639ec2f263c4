# shellcheck shell=sh
# Operations on nodes, and on the hosts that are out of service behind them.

# Lifts Slipway's cordons from the nodes named in $1, or from all.
op_uncordon() {
  cordoned=$(kube get nodes --selector slipway/cordoned --output name) || fail 'the API server does not answer'
  for node in $cordoned; do
    case " ${1:-${node#*/}} " in *" ${node#*/} "*)
      kube patch "$node" --patch '{"metadata":{"labels":{"slipway/cordoned":null}},"spec":{"unschedulable":null}}' \
        >/dev/null || fail 'the API server does not answer'
      ;;
    esac
  done
}

# Deletes the Nodes named in $2, and waits $1 seconds at most for them to go.
op_delete_nodes() {
  # shellcheck disable=SC2086
  kube delete nodes --ignore-not-found --timeout "${1}s" -- $2 >/dev/null || fail 'the deletion did not finish'
}

# Keeps the end of what the command of run $1 printed, with its exit status $2. A full disk does not fail the command.
keep_output() {
  (
    umask 077
    { echo "$1 $(date +%s) $2 $(wc -c <"$JOB/said")" && tail -c 32000 "$JOB/said"; } >"$STATE/command-output"
    sync "$STATE/command-output"
  ) 2>/dev/null || true
}

# Runs the operator's script $2, unless run $1 has seen it succeed here.
op_command() {
  [ "$(cat "$STATE/command-done" 2>/dev/null)" != "$1" ] || return 0
  write_file "$JOB/command" 600 "$2"
  note 'running the command'
  run=$1 status=0
  trap 'keep_output "$run" -; fail "the command was stopped, or reached its time limit"' TERM
  sh "$JOB/command" >"$JOB/said" 2>&1 9>&- || status=$?
  keep_output "$1" "$status"
  [ "$status" -eq 0 ] || {
    tail -n 200 "$JOB/said" | while IFS= read -r line || [ -n "$line" ]; do emit log "$line"; done
    fail "the command exited $status"
  }
  write_file "$STATE/command-done" 600 "$1"
}

# Reboots, unless the host has booted since run $1 first asked.
op_reboot() {
  read -r boot </proc/sys/kernel/random/boot_id
  case $(cat "$STATE/reboot" 2>/dev/null) in
    "$1 $boot") ;;
    "$1 "*) emit rebooted && return ;;
    *) write_file "$STATE/reboot" 600 "$1 $boot" ;;
  esac
  systemctl --no-block reboot || [ "$(systemctl is-system-running)" = stopping ]
}
