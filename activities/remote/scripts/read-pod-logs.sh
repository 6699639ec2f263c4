# shellcheck shell=sh
# Reads the end of the log of each POD/CONTAINER after namespace $1, and of that container's run before.
namespace=$1
shift
for each; do
  for previous in false true; do
    emit_output "$each $previous" kube --namespace "$namespace" --request-timeout 10s logs "${each%/*}" \
      --container "${each#*/}" --previous="$previous" --tail 40 --limit-bytes 65536
  done
done
