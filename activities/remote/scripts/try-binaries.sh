# shellcheck shell=sh
# Prints the version of each program named, and pulls each image that is not here yet.
for each in "$@"; do
  case $each in
    /*)
      # shellcheck disable=SC2016
      emit_output "$each" sh -c '"$0" --version 2>&1; true' "$each"
      ;;
    *) ctr -n k8s.io images ls -q | grep -qxF "$each" ||
      ctr -n k8s.io images pull --hosts-dir /etc/containerd/certs.d "$each" >/dev/null || exit 1 ;;
  esac
done
