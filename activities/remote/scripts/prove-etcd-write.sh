# shellcheck shell=sh
# Has this host's own member take a write as large as a large object. Its condition never holds, so nothing is stored.
printf 'mod("/slipway/proof") > "0"\n\nput /slipway/proof %0100000d\n\n\n' 0 |
  etcd_control --dial-timeout 2s --command-timeout 5s txn >/dev/null || emit refused
