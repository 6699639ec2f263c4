# shellcheck shell=sh
# Prints the lines that match $1 among the metrics of each daemon named after it.
pattern=$1
shift
for name in "$@"; do
  metrics=$(metrics_of "$name") || exit 1
  emit_output "$name" echo "$(echo "$metrics" | grep -E "$pattern")"
done
