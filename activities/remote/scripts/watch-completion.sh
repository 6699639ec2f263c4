# shellcheck shell=sh
# Prints the phase and the true conditions of Job or Pod $3 in namespace $2 at each change, for $1 seconds.
# kubectl's watch would turn a record's tab into spaces.
probe kube-apiserver >/dev/null || exit 1
timeout --foreground "$1" kubectl --kubeconfig /etc/kubernetes/admin.kubeconfig --cache-dir "$RUN/kubectl" \
  --namespace "$2" get "$3" --watch \
  --output 'jsonpath=state={.status.phase} {.status.conditions[?(@.status=="True")].type}{"\n"}'
