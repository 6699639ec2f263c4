# shellcheck shell=sh
# Removes the withheld text from a host that belongs to no cluster.
[ -e "$STATE/identity" ] || rm -rf "$RUN/withheld"
