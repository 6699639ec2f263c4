# shellcheck shell=sh
# Says when the kubelet last started, by this host's clock, as its reports are stamped.
kubelet_start
