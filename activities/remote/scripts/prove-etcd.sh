# shellcheck shell=sh
# Reads etcd's members, which takes a quorum, and what each says of itself.
etcd_control --dial-timeout 2s --command-timeout 2s endpoint status --cluster --write-out json 2>/dev/null |
  { read -r status && emit status "$status"; } &
members=$(etcd_control --dial-timeout 2s --command-timeout 3s member list 2>/dev/null)
wait
[ -z "$members" ] || emit_output members echo "$members"
