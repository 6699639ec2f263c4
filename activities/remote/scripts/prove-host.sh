# shellcheck shell=sh
# Says what time it is here, when the kubelet last started, and which image containerd starts every pod with.
emit now "$(date +%s)"
stat -c "started$TAB%Y" "$RUN/started/kubelet" 2>/dev/null
sed -En "s/^ *sandbox(_image)? *= *[\"'](.*)[\"'].*/image$TAB\\2/p" /etc/containerd/config.toml 2>/dev/null || true
