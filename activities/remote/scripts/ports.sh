# shellcheck shell=sh
# Tests the ways between hosts before anything listens. $1 is what to do, and all that it leaves ends within a minute.
TRIAL=$RUN/trial
MINUTE=60

stand_in() {
  name=$1
  shift
  systemd-run --quiet --collect --unit "slipway-listen-$name" --property "RuntimeMaxSec=$MINUTE" "$@" 2>/dev/null
}

# Each argument is PORT, udp/PORT, or pod/ADDRESS, which the host takes as one of its pods would.
# shellcheck disable=SC2016
listen() {
  mkdir -p "$TRIAL"
  for each in "$@"; do
    port=${each#*/}
    case $each in
      pod/*) ip address replace "$port" dev lo valid_lft "$MINUTE" preferred_lft "$MINUTE" 2>/dev/null ;;
      udp/*) stand_in "udp-$port" systemd-socket-activate --datagram --listen "$port" sh -c "cat <&3 >>$TRIAL/heard-$port" ;;
      *) stand_in "$port" systemd-socket-activate --accept --listen "$port" true ;;
    esac
  done
  # A unit has started before its socket is open.
  for each in "$@"; do
    case $each in pod/*) continue ;; udp/*) table=udp state=07 ;; *) table=tcp state=0A ;; esac
    for _ in 1 2 3 4 5 6 7 8 9 10; do
      if grep -qsi ":$(printf %04X "${each#*/}") [0:]* $state" "/proc/net/$table" "/proc/net/${table}6"; then break; fi
      sleep 0.1
    done
  done
  emit_output links ip -oneline address show scope global
}

# Opens the host's firewall as the run is going to. Each line on stdin has a file's name, and its text in base64.
open_firewall() {
  while read -r name text; do echo "$text" | base64 -d >"$TRIAL/$name"; done
  keep="/usr/bin/env CHAIN_PREFIX=SLIPTRY sh $TRIAL/keep-network.sh"
  stand_in firewall --property "ExecStartPre=-$keep start" --property "ExecStopPost=$keep remove" sleep "$MINUTE"
  systemctl --quiet is-active firewalld.service || return 0
  set --
  while read -r rule; do set -- "$@" "--add-rich-rule=$rule"; done <"$TRIAL/rich-rules"
  for zone in $({ firewall-cmd --get-default-zone && firewall-cmd --get-active-zones; } | sed -n 's/ .*//; /./p' | sort -u); do
    firewall-cmd --quiet --zone "$zone" --timeout "$MINUTE" "$@" || true
  done
}

# Of what a bare host has, only bash can open a connection.
# shellcheck disable=SC2016
dial() { timeout 5 bash -c ': <"/dev/tcp/$0/$1"' "$1" "$2" 2>/dev/null; }

# The arguments are $1, the host's name, and then pairs: an address, and what `listen` has there.
# shellcheck disable=SC2016
connect() {
  command -v bash >/dev/null || return 0
  name=$1
  shift
  while [ $# -gt 0 ]; do
    case $2 in
      pod/*) reach_pod "$1" "${2#*/}" & ;;
      udp/*) bash -c 'for _ in 1 2 3; do echo "$2" >"/dev/udp/$0/$1"; sleep 0.05; done' "$1" "${2#*/}" "$name" 2>/dev/null & ;;
      *) { dial "$1" "$2" || emit blocked "$1" "$2"; } & ;;
    esac
    shift 2
  done
  wait
  emit tried
}

# Host $1 has pod address $2. That is to blame only if the same port answers at the host's own address.
reach_pod() {
  if ! command -v ip >/dev/null || ! dial "$1" 10250; then return 0; fi
  { ip route replace "$2" via "$1" 2>/dev/null && dial "$2" 10250; } || emit dropped "$1"
  ip route delete "$2" via "$1" 2>/dev/null
}

# Says who has been heard on each UDP port that its stand-in could take.
report() {
  for each in "$@"; do
    case $each in udp/*)
      if systemctl --quiet is-active "slipway-listen-udp-${each#*/}.service"; then
        emit heard "${each#*/}" "$(sort -u "$TRIAL/heard-${each#*/}" 2>/dev/null | tr '\n' ' ')"
      fi
      ;;
    esac
  done
}

stop() {
  systemctl stop 'slipway-listen-*.service'
  for each in "$@"; do
    case $each in pod/*) ip address flush dev lo to "${each#*/}" 2>/dev/null ;; esac
  done
  rm -rf "$TRIAL"
}

case $1 in listen | open_firewall | connect | report | stop) "$@" ;; esac
