# shellcheck shell=sh
# Operations on static pods.

pod_digests() {
  for pod in $(running_pods); do
    case $pod in "$1":*) echo "${pod#*:}" ;; esac
  done
}

# A kubelet that has not reached an API server since it started removes no pod, and starts no other of the same name.
# So a pod that outlasts its 30 s of grace is ended here, and a kubelet that starts nothing is restarted, once.
OVERDUE_SECONDS=40
IDLE_SECONDS=15

# Ends the processes of pod $1 that have another digest than $2.
end_stale_pod() {
  for digest in $(pod_digests "$1"); do
    [ "$digest" != "$2" ] || continue
    grep -slxzF "SLIPWAY_POD=$1:$digest" /proc/[0-9]*/environ | while IFS=/ read -r _ _ process _; do
      kill -s KILL "$process" 2>/dev/null || true
    done
  done
}

fail_pod() {
  if [ -s "$JOB/starts" ]; then
    tail -n 400 "/var/log/$1.log"
  else
    journalctl --quiet --no-pager --output cat --since "@$STARTED" --unit kubelet.service | grep -F "$1" | tail -n 5
  fi | while IFS= read -r line; do emit log "$line"; done
  fail "$1 $2"
}

# The kubelet opens a new log file for each start, in a directory that is new for each manifest.
pod_logs() { printf '%s\n' /var/log/pods/kube-system_"$1"-*/"$1"/*.log; }

# Waits until pod $1 runs with digest $2 alone and is healthy, for $3 seconds at most.
op_await_pod() {
  began=$(uptime_seconds)
  alive=$began
  nudged=
  pod_logs "$1" >"$JOB/earlier-logs"
  : >"$JOB/starts"
  until running=$(pod_digests "$1") && [ "$running" = "$2" ] && probe "$1" >/dev/null 2>&1; do
    now=$(uptime_seconds)
    waited=$((now - began))
    if pod_logs "$1" | grep -vxF -f "$JOB/earlier-logs" -f "$JOB/starts" >"$JOB/new"; then
      cat "$JOB/new" >>"$JOB/starts"
      alive=$now
    fi
    [ -z "$running" ] || alive=$now
    [ "$waited" -lt 10 ] || note "waiting for the pod $1 to be healthy"
    # A start has its log before its process, and the pod that is being replaced may start once more.
    if [ $((now - alive)) -ge 4 ]; then
      latest=$(tail -n 1 "$JOB/starts")
      starts=$(grep -cF "${latest%/*}/" "$JOB/starts" || true)
      [ "$starts" -lt 2 ] || fail_pod "$1" "exited $starts times in $waited s"
    fi
    [ "$waited" -lt "$3" ] || fail_pod "$1" "is not healthy after $3 s"
    [ "$waited" -lt "$OVERDUE_SECONDS" ] || end_stale_pod "$1" "$2"
    if [ "$1$nudged" = kube-apiserver ] && [ $((now - alive)) -ge "$IDLE_SECONDS" ]; then
      nudged=yes
      op_restart_if_running kubelet
    fi
    sleep 0.15
  done
}

op_await_no_pod() {
  began=$(uptime_seconds)
  while [ -n "$(pod_digests "$1")" ]; do
    waited=$(($(uptime_seconds) - began))
    [ "$waited" -lt "$2" ] || fail "the kubelet did not stop the pod $1 in $2 s"
    [ "$waited" -lt "$OVERDUE_SECONDS" ] || end_stale_pod "$1" ''
    sleep 0.3
  done
}

# Whether one of kubeadm's static pods has a process of program $1. A workload may run an etcd too, with other files.
has_kubeadm_pod() {
  # The kernel keeps 15 characters of a process's name.
  # shellcheck disable=SC2013
  for process in $(grep -slxF "$(printf %.15s "$1")" /proc/[0-9]*/comm | cut -d/ -f3); do
    if grep -qs kubepods "/proc/$process/cgroup" && grep -qsz =/etc/kubernetes/ "/proc/$process/cmdline"; then return 0; fi
  done
  return 1
}

status_at() {
  curl --disable --silent --insecure --noproxy '*' --max-time 5 --output /dev/null --write-out '%{http_code}' "$1" || true
}

# Waits for pod $1 to end. An API server lingers for its open watches, so it need only stop answering at $2.
op_await_no_kubeadm_pod() {
  began=$(uptime_seconds)
  while has_kubeadm_pod "$1" && { [ "$1" != kube-apiserver ] || [ "$(status_at "$2")" != 000 ]; }; do
    [ $(($(uptime_seconds) - began)) -lt "$3" ] || fail "the kubelet did not stop kubeadm's $1 in $3 s"
    sleep 0.2
  done
}

# Waits for pod $1 to answer at $2. One that takes no anonymous request can only show that it serves.
op_await_kubeadm_pod() {
  began=$(uptime_seconds)
  until has_kubeadm_pod "$1" && case $(status_at "$2") in 200 | 401 | 403) ;; *) false ;; esac do
    waited=$(($(uptime_seconds) - began))
    [ "$waited" -lt 10 ] || note "waiting for kubeadm's $1 to be healthy"
    [ "$waited" -lt "$3" ] || fail "kubeadm's $1 is not healthy after $3 s"
    sleep 0.3
  done
}
