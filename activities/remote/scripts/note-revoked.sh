# shellcheck shell=sh
# Notes that the kubeconfigs with these IDs are revoked, where a restore of etcd's data does not undo that.
[ -f "$STATE/record.json" ] || exit 0
mkdir -p "$STATE/revoked" && cd "$STATE/revoked" && touch -- "$@" && sync .
