# shellcheck shell=sh
# Prints node $2's Ready condition, its time and the kubelet's version at each change, for $1 seconds.
probe kube-apiserver >/dev/null || exit 1
ready='.status.conditions[?(@.type=="Ready")]'
timeout --foreground "$1" kubectl --kubeconfig /etc/kubernetes/admin.kubeconfig --cache-dir "$RUN/kubectl" get node "$2" --watch \
  --output "jsonpath={$ready.status},{$ready.lastHeartbeatTime},{.status.nodeInfo.kubeletVersion}{\"\\n\"}"
