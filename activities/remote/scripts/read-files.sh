# shellcheck shell=sh
# Prints those of the paths on stdin that are files of a megabyte at most.
while IFS= read -r path; do
  if [ -f "$path" ] && [ "$(stat --dereference -c %s "$path")" -le 1048576 ]; then emit_file "$path"; fi
done
