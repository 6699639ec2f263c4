# shellcheck shell=sh
# Has this host's own member take a write as large as a large object. Its condition never holds, so nothing is stored.
# etcdctl gives a transaction no time limit, and would wait for ever for a member that is down.
# shellcheck disable=SC2086
printf 'mod("/slipway/proof") > "0"\n\nput /slipway/proof %0100000d\n\n\n' 0 |
  timeout 5 $ETCDCTL txn >/dev/null || emit refused
