#!/bin/sh
# Runs as the first process of a new network namespace, and becomes the server.
# Arguments: Node.js, the bridge's script, the engine's directory, then the server's command line.
set -eu
ip link set lo up
# The server is of no use without its bridge, so the two end together and are started again together.
(
  "$1" "$2" "$3" || true
  kill -s KILL 0
) &
shift 3
exec "$@"
