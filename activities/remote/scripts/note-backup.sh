# shellcheck shell=sh
# Keeps stdin, of SHA-256 $1, as the note of the last backup. A host that has been reset meanwhile gets none.
[ -f "$STATE/record.json" ] || exit 0
note=$(mktemp "$STATE/last-backup.XXXXXXXX") || exit 1
trap 'rm -f "$note"' EXIT
cat >"$note" && [ "$(sha256sum <"$note")" = "$1  -" ] && sync "$note" && mv "$note" "$STATE/last-backup.json"
