# shellcheck shell=sh
# Operations on packages, the kernel and containerd's images.

# Runs a command of the package manager once its lock is free.
patiently() {
  until output=$("$@" 2>&1); do
    holder=$(echo "$output" | grep -m 1 -E 'Could not get lock|lock.* locked by another process') || {
      echo "$output" | tail -n 15
      return 1
    }
    note "waiting for the package manager's lock: ${holder#E: }"
    sleep 1
  done
}

# Runs a command with the proxy settings in file $1, if there is one. They may hold a password, so never as arguments.
with_proxy() (
  set -a
  # shellcheck disable=SC1090
  [ ! -f "$1" ] || . "$1"
  set +a
  shift
  "$@"
)

# $STATE/installing names the packages until they are whole, as a program may be in place before it is set up.
op_packages() {
  family=$1
  names=$2
  proxy=$3
  interrupted=$(cat "$STATE/installing" 2>/dev/null || true)
  write_file "$STATE/installing" 600 "$names"
  # shellcheck disable=SC2086
  set -- $names
  if [ "$family" = debian ]; then
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    # Failures here are left for the installation to judge: an unrelated source may be broken.
    if [ -n "$interrupted" ]; then patiently dpkg --force-confold --configure -a || true; fi
    patiently with_proxy "$proxy" apt-get -q update || true
    patiently with_proxy "$proxy" apt-get -qy install ${interrupted:+--fix-broken --reinstall} --no-install-recommends \
      -o Dpkg::Options::=--force-confold "$@" || fail "cannot install $names"
  else
    patiently with_proxy "$proxy" "$(command -v dnf || echo yum)" -qy install "$@" || fail "cannot install $names"
  fi
  rm "$STATE/installing"
}

# From here on, a package that is installed starts no service.
op_offline() { export SYSTEMD_OFFLINE=1; }

op_user() {
  systemd-sysusers --inline "u $1 -" >/dev/null || fail "cannot add the user $1"
}

op_module() {
  modprobe "$1" || fail "cannot load the kernel module $1"
}

op_sysctl() {
  echo "$2" >"/proc/sys/$(echo "$1" | tr . /)" || fail "cannot set $1"
}

# Loads staged archive $1, named $2, and notes the images that it brought, so that a deleted one is loaded again.
op_image() {
  ctr -n k8s.io images ls -q >"$JOB/images"
  ctr -n k8s.io images import "$STATE/stage/$1" >/dev/null || fail "cannot load the image archive $2"
  mkdir -p "$STATE/images"
  write_file "$STATE/images/$1" 600 "$(ctr -n k8s.io images ls -q | grep -vxFf "$JOB/images" || true)"
  rm "$STATE/stage/$1"
}

requests=
refused=

# Adds a request to those that `send` sends: its method and path with a space between, a header, and its body.
op_request() { requests=$requests${1% *}$TAB${1#* }$TAB$2$TAB$3$NEWLINE; }

# Once the API server has refused a request, no later batch is sent. The caller reads why from the responses.
op_send() {
  [ -n "$refused" ] || (umask 077 && send_requests "$JOB" "$requests") || refused=yes
  requests=
}
