# shellcheck shell=sh
# Reads etcd's members, which takes a quorum. With $1 set, also asks each whether it is healthy.
members=$(etcd_control --command-timeout 3s member list) || exit 1
emit_output members echo "$members"
[ -z "$1" ] || etcd_control --dial-timeout 3s --command-timeout 3s endpoint health --cluster 2>&1 |
  grep -E ' is healthy|Active Alarm\(s\): (NOSPACE *)+$' | while read -r url _; do emit healthy "$url"; done
