# shellcheck shell=sh
# Operations on etcd's members and data.
ETCD_DATA=/var/lib/etcd
UNPACKED=$ETCD_DATA/.slipway-unpacked

# Says how a member with no data is to begin, or with $1 empty, takes that back.
op_first_start() {
  if [ -n "$1" ]; then write_file "$RUN/etcd-first-start" 644 "$1"; else rm -f "$RUN/etcd-first-start"; fi
}

# Runs etcdctl with the words in $1. etcd refuses a change of members for a few seconds after the last.
op_etcd() {
  began=$(uptime_seconds)
  set -f
  # shellcheck disable=SC2086
  until answer=$(etcd_control $1 2>&1); do
    case $answer in *'unhealthy cluster'* | *'in sync with leader'*) waiting=yes ;; *) waiting= ;; esac
    if [ -z "$waiting" ] || [ $(($(uptime_seconds) - began)) -ge "$2" ]; then
      emit log "$(echo "$answer" | tail -n 1)"
      fail "etcd refused: $1"
    fi
    sleep 0.2
  done
  set +f
}

# Lets a full etcd take writes again. It raises the alarm anew if it is still full. Any other alarm is for a person.
op_clear_alarm() {
  alarms=$(etcd_control alarm list 2>/dev/null) || return 0
  case $alarms in *CORRUPT*) ;; *NOSPACE*) op_etcd 'alarm disarm' 0 ;; esac
}

# Forgets all but the present revision of each key.
op_compact() {
  revision=$(etcd_control get - --write-out fields | sed -n 's/^"Revision" : //p')
  answer=$(etcd_control compact --physical --command-timeout 10m "$revision" 2>&1) ||
    case $answer in *'has been compacted'*) ;; *) fail 'etcd refused to compact its history' ;; esac
}

op_etcd_size() { emit database "$(stat -c %s "$ETCD_DATA/member/snap/db")"; }

# Saves etcd's data, the record and the keys in directory $1. What was there stays until the new one is whole.
op_snapshot() {
  rm -rf "$1.new"
  mkdir -p "$1.new"
  etcd_control snapshot save "$1.new/etcd.db" >/dev/null || fail 'cannot take a snapshot of etcd'
  gzip -1 "$1.new/etcd.db"
  cp -p "$STATE/record.json" "$STATE/keys.json" "$1.new"
  sync "$1.new"/*
  rm -rf "$1"
  mv "$1.new" "$1"
}

op_stop_control_plane() {
  for name in kube-scheduler kube-controller-manager kube-apiserver; do
    rm -f "/etc/kubernetes/manifests/$name.manifest"
    op_stop "$name"
  done
  for name in kube-scheduler kube-controller-manager kube-apiserver; do op_await_no_pod "$name" "$1"; done
  op_stop etcd
}

# Prints how far the revision of snapshot $1 must jump to pass any that a client has seen. A fixed jump would not do: a
# second restore would count through the first one's revisions again, and watchers would miss those changes. So it
# jumps to where the clock has got, which counts faster than a cluster writes.
revision_jump() {
  saved=$(etcdutl snapshot status "$1" --write-out json 2>/dev/null | sed -n 's/.*"revision":\([0-9]*\).*/\1/p')
  jump=$(($(date +%s) * 10000 - ${saved:-0}))
  if [ "$jump" -gt 0 ]; then echo "$jump"; else echo 1000000000; fi
}

# Makes the data of a cluster of one, $2 (NAME=URL), from snapshot $1, or with $1 `own`, from the member's own data.
# Revisions jump ahead and are compacted, so that every watcher has to list again.
op_unpack() {
  rm -rf "$UNPACKED" "$UNPACKED.db"
  mkdir -p "$ETCD_DATA"
  chmod 700 "$ETCD_DATA"
  if [ "$1" = own ]; then cp "$ETCD_DATA/member/snap/db" "$UNPACKED.db"; else gzip -dc "$1" >"$UNPACKED.db"; fi
  answer=$(etcdutl snapshot restore "$UNPACKED.db" --data-dir "$UNPACKED" --name "${2%%=*}" --initial-cluster "$2" \
    --initial-advertise-peer-urls "${2#*=}" --initial-cluster-token "$3" --mark-compacted \
    --bump-revision "$(revision_jump "$UNPACKED.db")" \
    --skip-hash-check="$([ "$1" = own ] && echo true || echo false)" 2>&1) || {
    emit log "$(echo "$answer" | tail -n 1)"
    fail 'cannot unpack the snapshot'
  }
  rm "$UNPACKED.db"
}

# Sets the member's data aside, and puts what has been unpacked in its place, if anything has. Run $1 does it once.
op_swap() {
  aside=$ETCD_DATA/.slipway-before-run-$1
  if [ ! -e "$aside" ]; then
    if [ -e "$ETCD_DATA/member" ]; then mv "$ETCD_DATA/member" "$aside"; else mkdir -p "$aside"; fi
  fi
  if [ -e "$UNPACKED/member" ]; then mv -T "$UNPACKED/member" "$ETCD_DATA/member"; fi
  rm -rf "$UNPACKED"
  sync "$ETCD_DATA"
}
