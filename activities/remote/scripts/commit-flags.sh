# shellcheck shell=sh
# Asks a daemon's own program whether it takes its flags. Each parses them all before it obeys --version and exits.

# Succeeds if containerd has image $1 or can get it.
have_image() {
  [ -S /run/containerd/containerd.sock ] || return 1
  if ctr -n k8s.io images ls -q | grep -qxF "$1"; then return 0; fi
  note "pulling $1" >>"$JOB/output"
  with_proxy /etc/default/slipway-proxy \
    timeout 600 ctr -n k8s.io images pull --hosts-dir /etc/containerd/certs.d "$1" >/dev/null 2>&1
}

# $2 has the program of daemon $1 and its flags, one on each line. $3 is the image that the program is in, if any.
op_check_flags() (
  daemon=$1 image=$3
  IFS=$NEWLINE
  set -f
  # shellcheck disable=SC2046
  set -- $(printf %b "$2")
  if [ -n "$image" ]; then
    # The kubelet may have credentials that ctr lacks, so this is no reason to stop.
    have_image "$image" || return 0
    set -- ctr -n k8s.io run --rm --read-only --env GOGC=off "$image" "slipway-check-$daemon-$STARTED" "$@"
  fi
  if said=$(GOGC=off timeout 120 "$@" --version 2>&1); then return 0; fi
  # The usage text around the one line that matters names every flag.
  cause=$(printf '%s\n' "$said" | grep -m 1 -E '^(Error: |flag provided|invalid .*value)|"command failed"' ||
    printf '%s\n' "$said" | tail -n 1)
  emit log "${cause#*'"command failed" err='}"
  fail "$daemon does not take its flags"
)

# As op_check_flags, but side by side with others, until op_end_checks.
op_begin_check() {
  op_check_flags "$@" >"$JOB/check-$1" 2>&1 &
  checks="${checks-} $!:$1"
}

op_end_checks() {
  for check in $checks; do
    wait "${check%:*}" || { cat "$JOB/check-${check#*:}" && exit 1; }
  done
}
