# shellcheck shell=sh disable=SC2034
# Goes before every other script.
STATE=/var/lib/slipway
RUN=/run/slipway
TAB='	'
NEWLINE='
'
# Hashing a binary takes long, so its digest is remembered in $STATE/digests, under this name from stat.
INODE=%i-%s-%.9Y

# Prints one record: its fields, with tabs between.
emit() {
  usual_ifs=$IFS
  IFS=$TAB
  printf '%s\n' "$*"
  IFS=$usual_ifs
}

# Prints what a command prints as one record, or nothing if the command fails.
emit_output() {
  name=$1
  shift
  output=$("$@" 2>/dev/null) || return 0
  case $output in
    *"$NEWLINE"*) printf 'text\t%s\t' "$name" && printf %s "$output" | base64 -w0 && echo ;;
    *) emit line "$name" "$output" ;;
  esac
}

emit_file() {
  [ -f "$1" ] || return 0
  printf 'text\t%s\t' "$1"
  base64 -w0 "$1"
  echo
}

# As emit_file, with one process for many text files. Each gets a last newline, and an empty one counts as missing.
emit_files() {
  printf 'lines\t'
  grep --no-messages --text --with-filename --null '' "$@" | base64 -w0
  echo
}

# Calls function $1 with the fields of each line of $2. The shell's own `read` would take a system call for each byte.
each_record() {
  set -f
  IFS=$NEWLINE
  for record in $2; do
    set -f
    IFS=$TAB
    # shellcheck disable=SC2086
    set -- "$1" $record
    set +f
    IFS=" $TAB$NEWLINE"
    "$@"
  done
  set +f
  IFS=" $TAB$NEWLINE"
}

# Runs a command on the lines of $1, if there are any.
on_each() (
  IFS=$NEWLINE list=$1
  shift
  set -f
  # shellcheck disable=SC2086
  [ -z "$list" ] || exec "$@" -- $list
)

# The highest write token that this host has seen. It is a file's name, so raising it needs no free space.
# A host that has been given up keeps it until it next boots.
fence() {
  for token in "$STATE"/fence/* "$RUN"/fence/*; do
    if [ -e "$token" ]; then echo "${token##*/}" && return; fi
  done
  echo 0
}

# For a write that is no commit: ends the script if write token $1 has been overtaken.
require_token() {
  [ "$1" -ge "$(fence)" ] || { emit fail 'a later write has overtaken this one' && exit 1; }
}

# Waits for a commit in progress. The lock is not kept, so a reader that stalls holds nobody up.
await_commit() {
  if [ -e "$RUN/lock" ]; then flock "$RUN/lock" true; fi
}

probe() {
  # A full etcd is up all the same, and must be restarted for its quota to be raised. The proof reports the alarm.
  # One whose certificate has expired is of use to nobody, whatever it says of itself, and so waits for no turn.
  case $1 in
    etcd) set -- "$1" --get --data exclude=NOSPACE --no-insecure --cacert /etc/kubernetes/ssl/ca-etcd.crt ;;
  esac
  probed=$1
  shift
  curl --disable --silent --show-error --fail --insecure --noproxy '*' --max-time 5 "$@" \
    --config "/etc/kubernetes/health/$probed.curl" </dev/null
}

# Prints NAME:DIGEST for each of Slipway's static pods that has a process.
running_pods() {
  grep -shzo '^SLIPWAY_POD=.*' /proc/[0-9]*/environ | tr '\0' '\n' | cut -d= -f2 | sort -u
}

# Says when the kubelet last started. kubeadm's leaves no note of it.
kubelet_start() {
  if [ -f /etc/kubernetes/health/kubelet.curl ]; then
    stat -c "started$TAB%Y" "$RUN/started/kubelet" 2>/dev/null
  elif since=$(TZ=UTC systemctl show --value --property ExecMainStartTimestamp kubelet.service) && [ -n "$since" ]; then
    emit started "$(date --date "$since" +%s)"
  fi
}

kube() {
  # Collecting garbage is a third of kubectl's short life.
  GOGC=400 kubectl --kubeconfig /etc/kubernetes/admin.kubeconfig --cache-dir "$RUN/kubectl" "$@"
}

ETCDCTL='etcdctl --endpoints 127.0.0.1:2379 --cacert /etc/kubernetes/ssl/ca-etcd.crt
  --cert /etc/kubernetes/ssl/apiserver-etcd-client.crt --key /etc/kubernetes/ssl/apiserver-etcd-client.key'

etcd_control() {
  $ETCDCTL "$@"
}

# Asks one of this host's own daemons, with the admin's certificate.
as_admin() {
  curl --disable --silent --show-error --insecure --noproxy '*' --max-time 20 \
    --cert /etc/kubernetes/ssl/admin.crt --key /etc/kubernetes/ssl/admin.key "$@" </dev/null
}

metrics_of() {
  health=$(head -n 1 "/etc/kubernetes/health/$1.curl" | cut -d '"' -f 2)
  shift
  as_admin --fail "$@" "${health%/*}/metrics"
}
