# shellcheck shell=sh
# Prints the last lines of unit $1's log.
journalctl --quiet --no-pager --output cat --lines 100 --unit "$1.service" | while IFS= read -r line; do emit log "$line"; done
