#!/bin/sh
# Opens a connection's first command. Says who the login user is and where they came in, since sudo drops both.
# Then it runs the rest of its arguments. The first $2 of those call sudo, and root goes without them.
# This travels on the command line, through any login shell: see command.ts for what it may contain.
mark=$1 words=$2
shift 2
timeout 0 dd iflag=fullblock if=/dev/null status=none || exit
uid=$(id -u)
echo "<$mark login $uid ${SSH_CONNECTION-}>"
case $uid in 0) shift "$words" ;; esac
exec "$@"
