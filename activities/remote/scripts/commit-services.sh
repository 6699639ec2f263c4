# shellcheck shell=sh
# Operations on units.

# Whole seconds since boot: unlike the clock, they never jump.
uptime_seconds() {
  read -r seconds _ </proc/uptime
  echo "${seconds%.*}"
}

unit_property() { systemctl show --value --property "$2" "$1.service"; }

op_reload() { systemctl daemon-reload; }

# Whether the unit's properties, as op_start has read them, include each of these.
has() {
  for property; do
    case $NEWLINE$properties$NEWLINE in *"$NEWLINE$property$NEWLINE"*) ;; *) return 1 ;; esac
  done
}

# Says why the service must be restarted, if it must. The unit writes the note itself as it starts.
staleness() {
  if ! has ActiveState=active; then
    echo stopped
  elif ! has "InvocationID=$(head -n 1 "$RUN/started/$1" 2>/dev/null)"; then
    echo unknown
  elif ! tail -n +2 "$RUN/started/$1" | sha256sum --check --status 2>/dev/null; then
    echo changed
  fi
}

fail_unit() {
  # The journal may not have caught up with a process that has only just ended.
  journalctl --sync 2>/dev/null || true
  {
    journalctl --quiet --no-pager --output cat --since "@$STARTED" --lines 400 --unit "$1.service"
    if [ "$(unit_property "$1" StandardOutput)" = append ]; then tail -n 400 "/var/log/$1.log"; fi
  } | while IFS= read -r line; do emit log "$line"; done
  fail "$1 $2"
}

op_enable() { systemctl --quiet --no-reload enable "$1.service"; }

op_disable() { systemctl --quiet --no-reload disable "$1.service" 2>/dev/null || true; }

# Whether a unit has not run since the host booted, and systemd has its present file. That spares a slow reload.
# systemd notices only a newer file, so its word is not taken for a unit that an undo may have given an older one.
is_unused() {
  [ ! -e "$RUN/started/$1" ] && has LoadState=loaded ActiveState=inactive NeedDaemonReload=no
}

# Restarts $1 unless it runs with its present inputs. With $2 set, a service that keeps no note is left running.
op_start() {
  properties=$(systemctl show --property LoadState,ActiveState,NeedDaemonReload,InvocationID "$1.service") || true
  case $(staleness "$1"):$2 in :* | unknown:?*) return 0 ;; esac
  is_unused "$1" || op_reload
  systemctl --quiet restart "$1.service" 2>/dev/null || fail_unit "$1" 'did not start'
}

op_await() {
  [ -f "/etc/kubernetes/health/$1.curl" ] || return 0
  began=$(uptime_seconds)
  restarts=$(unit_property "$1" NRestarts)
  checked=$began
  until answer=$(probe "$1" 2>&1); do
    waited=$(($(uptime_seconds) - began))
    if [ $((began + waited)) -gt "$checked" ]; then
      checked=$((began + waited))
      [ "$waited" -lt 10 ] || note "waiting for $1 to be healthy"
      exits=$(($(unit_property "$1" NRestarts) - restarts))
      # Between two starts, so that its log ends with the cause.
      if [ "$exits" -ge 2 ] && [ "$(unit_property "$1" SubState)" = auto-restart ]; then
        fail_unit "$1" "exited $((exits + 1)) times in $waited s"
      fi
      [ "$waited" -lt "$2" ] || fail_unit "$1" "is not healthy after $2 s ($answer)"
    fi
    # Each probe takes processor time from what it waits for.
    case $waited in 0) sleep 0.1 ;; [1-6]) sleep 0.2 ;; *) sleep 0.4 ;; esac
  done
}

op_stop() {
  [ "$(unit_property "$1" ActiveState)" = inactive ] || systemctl --quiet stop "$1.service"
  systemctl reset-failed "$1.service" 2>/dev/null || true
}

# Removes what a stopped service leaves running or in the kernel.
op_tidy() {
  case $1 in
    kubelet)
      for task in $(timeout 10 ctr -n k8s.io tasks ls -q 2>/dev/null); do
        ctr -n k8s.io tasks kill --all --signal KILL "$task" 2>/dev/null || true
      done
      # Only memory is unmounted here: any other mount is somebody's volume.
      findmnt -rn -t tmpfs -o TARGET | grep '^/var/lib/kubelet/pods/' | while read -r target; do umount "$target" || true; done
      ;;
    etcd) chown -R 0:0 /var/lib/etcd/ 2>/dev/null || true ;;
    kube-proxy) timeout 30 kube-proxy --cleanup >/dev/null 2>&1 || true ;;
    pod-network)
      keeper=/etc/kubernetes/pod-network/keep-network.sh
      [ ! -f "$keeper" ] || sh "$keeper" remove
      # With any other network the bridge is not Slipway's, and pods may still be on it.
      [ ! -f /etc/cni/net.d/10-slipway.conflist ] || ip link delete cni0 2>/dev/null || true
      rm -rf "$RUN/pod-addresses"
      ;;
  esac
}
