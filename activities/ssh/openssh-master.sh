# shellcheck shell=sh
# Becomes the ssh command after $1. When descriptor 3 closes, as it does however Slipway ends, what is left behind
# deletes directory $1 and ends ssh and its ProxyCommand.
directory=$1
shift
{
  read -r _ <&3
  rm -rf "$directory"
  kill -s TERM 0
} 2>/dev/null &
exec "$@" 3<&-
