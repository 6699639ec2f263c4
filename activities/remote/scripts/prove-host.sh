# shellcheck shell=sh
# Says what time it is here, when the kubelet last started, and which image containerd starts every pod with.
emit now "$(date +%s)"
kubelet_start
sed -En "s/^ *sandbox(_image)? *= *[\"'](.*)[\"'].*/image$TAB\\2/p" /etc/containerd/config.toml 2>/dev/null || true
