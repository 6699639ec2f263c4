# shellcheck shell=sh
# A snapshot on its way to a backup: `take`, `read FILE PIECE BYTES` or `drop FILE`. `saved` reads an upgrade's.
case $1 in
  take)
    umask 077
    mkdir -p "$STATE/snapshots" || exit 1
    # What a run that died left behind.
    find "$STATE/snapshots" -maxdepth 1 -name 'backup.*' -mmin +360 -delete
    file=$(mktemp "$STATE/snapshots/backup.XXXXXXXX") || exit 1
    trap 'rm -f "$file" "$file".*' EXIT
    # A run that is cancelled sends this.
    trap 'exit 1' TERM
    etcd_control snapshot save "$file" >/dev/null && gzip -1 "$file" || exit 1
    emit snapshot "$file.gz" "$(stat -c %s "$file.gz")" "$(sha256sum <"$file.gz" | cut -d ' ' -f 1)"
    trap - EXIT
    ;;
  read) emit piece "$(dd if="$2" bs="$4" skip="$3" count=1 iflag=fullblock status=none | base64 -w0)" ;;
  drop) rm -f "$2" ;;
  saved)
    for name in record.json keys.json keys.sealed; do emit_file "$2/$name"; done
    emit_output time date --utc --reference "$2/etcd.db.gz" +%FT%TZ
    ;;
esac
