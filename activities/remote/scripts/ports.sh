# shellcheck shell=sh
# Tests the way between hosts before anything listens: `listen PORT...`, `stop`, or `connect ADDRESS PORT...`.
verb=$1
shift
case $verb in
  listen)
    for port in "$@"; do
      systemd-run --quiet --collect --unit "slipway-listen-$port" --property RuntimeMaxSec=60 \
        systemd-socket-activate --accept --listen "$port" true 2>/dev/null
    done
    # The unit has started before its socket is open.
    for port in "$@"; do
      for _ in 1 2 3 4 5 6 7 8 9 10; do
        if grep -qsi ":$(printf %04X "$port") [0:]* 0A" /proc/net/tcp /proc/net/tcp6; then break; fi
        sleep 0.1
      done
    done
    ;;
  stop) systemctl stop 'slipway-listen-*.service' ;;
  connect)
    # Of what a bare host has, only bash can open a connection.
    command -v bash >/dev/null || exit 0
    while [ $# -gt 0 ]; do
      # shellcheck disable=SC2016
      { timeout 5 bash -c ': <"/dev/tcp/$0/$1"' "$1" "$2" 2>/dev/null || emit blocked "$1" "$2"; } &
      shift 2
    done
    wait
    ;;
esac
