# shellcheck shell=sh
# Keeps stdin as entry $2 of the newest $3, if this host is of cluster $1. In memory, it needs no free disk, and outlasts
# the rollback that takes $STATE off a new host.
umask 077
grep -qsF "\"cluster\":\"$1\"" "$STATE/identity" || exit 1
mkdir -p "$RUN/withheld" && cd "$RUN/withheld" || exit 1
entry=$(cat)
# A link that is cut ends stdin early, and without an error.
case $entry in *'"}') ;; *) exit 1 ;; esac
trap 'rm -f ".$$"' EXIT
printf '%s\n' "$entry" >".$$" && mv ".$$" "$2" || exit 1
# shellcheck disable=SC2012
ls -t | tail -n "+$(($3 + 1))" | xargs rm -f
