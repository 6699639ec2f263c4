# shellcheck shell=sh
# Reads what the latest maintenance command printed here, if this host is of cluster $1.
if grep -qsF "\"cluster\":\"$1\"" "$STATE/identity"; then emit_file "$STATE/command-output"; fi
