# shellcheck shell=sh
# Follows observe.sh. Says where each original lies and, with $3 set, what the directories that were asked about hold.
for original in "$STATE"/originals/*; do
  case $original in *.at) place=$(readlink "$original") ;; *) place=$original ;; esac
  if [ -e "$place" ] || [ -L "$place" ]; then emit original "${original%.at}" "$place"; fi
done

if [ -n "$3" ]; then
  # shellcheck disable=SC2016,SC2154
  emit entries "$(on_each "$directories" sh -c 'find -H "$@" -mindepth 1 -maxdepth 1 -print0' | base64 -w0)"
fi
