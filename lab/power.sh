#!/bin/bash
# Waits for a host to end. If it asked for a reboot, runs the command that boots it.
# Usage: power.sh HOST_DIRECTORY COMMAND...
marker=$1/rootfs/.rebooting
pid=$(cat "$1/pid")
shift
# Reading a silent pipe sleeps without starting a process, which for a hundred hosts would take half of a processor.
exec 3<> <(:)
# Nothing may be there to reap it, so a zombie counts as ended.
while read -r status <"/proc/$pid/stat" && [[ ${status##*) } != Z* ]]; do read -rt 1 -u 3; done
rm "$marker" 2>/dev/null && exec "$@" 3<&-
