# shellcheck shell=sh
# Reads the journal of each commit that removed a path.
for path in "$STATE"/journal/*/*.json; do
  if grep -qsF '"after":{"type":"absent"}' "$path"; then emit_file "$path"; fi
done
