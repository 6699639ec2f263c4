# shellcheck shell=sh
# Says how long the kubelet has run, and prints the header of each token in a running pod's volume. The rest is secret.
emit age "$(($(date +%s) - $(stat -c %Y "$RUN/started/kubelet")))"
# The kubelet no longer keeps up the volumes of a pod that has ended, and those are unmounted.
emit_output headers sh -c 'grep -RshoE -m 1 "^eyJ[A-Za-z0-9_-]+\." /var/lib/kubelet/pods/*/volumes/kubernetes.io~projected/*/..data/; true'
