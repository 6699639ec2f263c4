# shellcheck shell=sh
# Reads the journal of run $1.
for path in "$STATE/journal/$1"/*.json; do emit_file "$path"; done
