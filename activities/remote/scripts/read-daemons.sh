# shellcheck shell=sh
# Prints the arguments of each named daemon that runs, as a unit or as a static pod, and etcd's own variables.
for name in "$@"; do
  process=$(systemctl show --value --property MainPID "$name.service")
  if [ "${process:-0}" = 0 ]; then
    # The kernel keeps 15 characters of a process's name.
    process=$(grep -slzF "SLIPWAY_POD=$name:" /proc/[0-9]*/environ | cut -d/ -f3 | while read -r each; do
      if grep -qsxF "$(printf %.15s "$name")" "/proc/$each/comm"; then echo "$each"; fi
    done | head -n 1)
    emit pod "$name"
  fi
  [ -n "$process" ] || continue
  emit text "$name" "$(base64 -w0 "/proc/$process/cmdline")"
  emit text "$name variables" "$(grep -z '^ETCD_' "/proc/$process/environ" | base64 -w0)"
done
