# shellcheck shell=sh
# Waits up to $1 seconds for the Nodes named after it to be Ready.
limit=$1
shift
probe kube-apiserver >/dev/null || exit 1
within_limit() {
  GOGC=400 timeout "$limit" kubectl --kubeconfig /etc/kubernetes/admin.kubeconfig --cache-dir "$RUN/kubectl" "$@"
}
# A watch costs a tenth of a second for each Node, even one that is Ready.
states=" $(within_limit get nodes \
  --output 'jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}')" || exit 1
for name; do
  shift
  case $states in *" $name=True "*) ;; *) set -- "$@" "$name" ;; esac
done
[ $# -gt 0 ] || exit 0
# kubectl gives each object the whole limit in turn.
within_limit wait --for condition=Ready --timeout "${limit}s" nodes "$@" >/dev/null && exit
[ $? -eq 124 ] && emit late
exit 1
