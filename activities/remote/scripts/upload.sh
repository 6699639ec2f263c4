# shellcheck shell=sh disable=SC2154
# Stages stdin under its SHA-256 ($2), unless write token $1 has been overtaken. $3 is gzip if it comes compressed.
open_stage "$1"
if [ "$3" = gzip ]; then gzip -dc; else cat; fi >"$part" && keep_part "$2"
