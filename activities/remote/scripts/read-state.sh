# shellcheck shell=sh
# Reads what a control-plane host remembers of its cluster. With $1 set, also asks whether its etcd is a learner.
emit_file "$STATE/record.json"
emit_file "$STATE/keys.json"
for path in "$STATE"/revoked/*; do [ ! -e "$path" ] || emit revoked "${path##*/}"; done
emit_output fence fence
emit_file "$STATE/identity"
emit_output etcd-log test -e /var/lib/etcd/member/wal
if [ -n "$1" ] && [ -e /var/lib/etcd/member/wal ] && curl --disable --silent --noproxy '*' --max-time 2 http://127.0.0.1:2381/metrics 2>/dev/null |
  grep -qx 'etcd_server_is_learner 1'; then emit_output etcd-learner true; fi
