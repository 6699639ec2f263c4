# shellcheck shell=sh
# Prints the lines that match $1 among the metrics of each daemon named after it.
pattern=$1
shift
for name in "$@"; do
  url=$(head -n 1 "/etc/kubernetes/health/$name.curl" | cut -d '"' -f 2) && metrics=$(as_admin --fail "${url%/*}/metrics") || exit 1
  emit_output "$name" echo "$(echo "$metrics" | grep -E "$pattern")"
done
