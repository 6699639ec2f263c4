# shellcheck shell=sh
# Reads what only a control-plane host can add to the cluster's status.
emit_file "$STATE/last-backup.json"
curl --disable --silent --noproxy '*' --max-time 2 http://127.0.0.1:2381/metrics 2>/dev/null |
  grep -E '^etcd_(mvcc_db_total_size_in(_use_in)?|server_quota_backend)_bytes ' |
  while read -r name value; do emit metric "$name" "$value"; done
