# shellcheck shell=sh
# Acts from inside the network of the proof's pod $1, with the host's own programs, so that the pod needs none.
# Each line on stdin is something to do, and each try gets $2 seconds. What works is named in a `passed` record.
pod=$1 seconds=$2
process=$(grep -slxzF "SLIPWAY_PROOF=$pod" /proc/[0-9]*/environ | cut -d/ -f3 | sort -n | head -n 1)
[ -n "$process" ] || { emit gone && exit 0; }
account=/proc/$process/root/var/run/secrets/kubernetes.io/serviceaccount

# Echoes what comes to socat's address $1. It is among the pod's processes, so it ends when the pod does.
listen() {
  setsid nsenter --target "$process" --net --pid --setuid 65534 --setgid 65534 socat "$1,fork,reuseaddr" PIPE \
    </dev/null >/dev/null 2>&1 &
}

# Sends several packets' worth to socat's address $1, which must come back. The far end may only now begin to listen,
# and a packet that is sent before a rule is in place is lost, so it dials several times.
echoes() {
  dialing="$1,connect-timeout=$seconds,retry=4,interval=0.1"
  back=$(printf %08000d 0 | nsenter --target "$process" --net socat -T 3 -t 3 - "$dialing" | wc -c)
  [ "$back" -eq 8000 ]
}

# Whether a connection to socat's address $1 opens at all.
opens() { nsenter --target "$process" --net socat -u /dev/null "$1,connect-timeout=$seconds"; }

# Asks the API server at $1 with the pod's own token, as its programs would.
asks() {
  { printf 'Authorization: Bearer ' && cat "$account/token"; } |
    nsenter --target "$process" --net curl --disable --silent --fail --noproxy '*' --output /dev/null \
      --connect-timeout 2 --max-time 5 --cacert "$account/ca.crt" --header @- \
      --connect-to "::$1" https://kubernetes.default.svc/api
}

# Looks name $1 up by the pod's resolv.conf, which must give address $2. It does so several times, since each query
# may go to another of the DNS Service's pods.
# shellcheck disable=SC2016
resolves() {
  RES_OPTIONS='timeout:1 attempts:1' timeout 5 nsenter --target "$process" --net unshare --mount sh -c '
    mount -t tmpfs tmpfs /etc && cat "$0" >/etc/resolv.conf || exit
    for _ in 1 2 3 4 5; do
      case $(getent -s dns ahosts "$1") in *"$2 "*) ;; *) exit 1 ;; esac
    done
  ' "/proc/$process/root/etc/resolv.conf" "$1" "$2"
}

act() {
  id=$1
  shift
  case $1 in
    listen) "$@" ;;
    echoes | opens | asks | resolves) { "$@" 2>/dev/null && emit passed "$id"; } & tries="$tries $!" ;;
  esac
}

tries=
each_record act "$(cat)"
# shellcheck disable=SC2086
[ -z "$tries" ] || wait $tries || true
