# shellcheck shell=sh
# Cordons and drains node $2 under write token $1. The rest are kubectl's options.
require_token "$1"
node=$2
shift 2
probe kube-apiserver >/dev/null || exit 1
state=$(kube get node "$node" --ignore-not-found --output 'jsonpath={.kind}{.spec.unschedulable}') || exit 1
case $state in
  '') exit ;;
  # The label tells our cordon from the operator's.
  Node) kube patch node "$node" --patch '{"metadata":{"labels":{"slipway/cordoned":"true"}},"spec":{"unschedulable":true}}' >/dev/null || exit 1 ;;
esac
said=$(kube drain "$node" --ignore-daemonsets --pod-selector '!slipway/proof' "$@" 2>&1) && exit
probe kube-apiserver >/dev/null || exit 1
emit_output said echo "$said"

# kubectl does not say which budget holds a pod; the API server's answer to an eviction does.
server=$(kube config view --output 'jsonpath={.clusters[0].cluster.server}')
kube get pods --all-namespaces --field-selector "spec.nodeName=$node" --no-headers \
  --output 'custom-columns=:.metadata.namespace,:.metadata.name' | while read -r namespace name; do
  case $said in *"evicting pod $namespace/$name"*)
    emit_output "eviction $namespace/$name" as_admin "$server/api/v1/namespaces/$namespace/pods/$name/eviction?dryRun=All" \
      --header 'Content-Type: application/json' \
      --data "{\"apiVersion\":\"policy/v1\",\"kind\":\"Eviction\",\"metadata\":{\"name\":\"$name\"},\"deleteOptions\":{\"dryRun\":[\"All\"]}}"
    ;;
  esac
done
exit 2
