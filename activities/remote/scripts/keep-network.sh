#!/bin/sh
# Keeps the routes and firewall rules in the files beside this script in force. Slipway writes them all.
# Usage: keep-network.sh start | watch | check | remove
#   start puts them in force. watch does so again whenever one has gone. check prints what is not as it should be.
here=${0%/*}
prefix=${CHAIN_PREFIX:-SLIPWAY}
state=/run/slipway/${here##*/}
POLICIES='/etc/firewalld/policies/slipway.xml /etc/firewalld/policies/slipway-forward.xml
  /etc/firewalld/zones/slipway-pods.xml'
HOOKS="filter:INPUT:$prefix-INPUT filter:FORWARD:$prefix-PODS nat:POSTROUTING:$prefix-PODS"

has() { command -v "$1" >/dev/null; }

# Runs a command for each IP family, with $family, $stem, $device and $iptables set.
each_family() {
  failed=0
  for family in 4 6; do
    stem=$here/ipv$family device=slipway$family iptables=iptables
    [ "$family" = 4 ] || iptables=ip6tables
    if [ -e "$stem.rules" ]; then "$@" || failed=1; fi
  done
  return "$failed"
}

# Routes

mend_routes() {
  [ -e "$stem.routes" ] || return 0
  # Making the device anew drops packets, so that is done only when it has other settings.
  if [ "$(cat "$stem.link")" != "$(cat "$state.$device" 2>/dev/null)" ]; then ip link delete "$device" 2>/dev/null; fi
  ip link show "$device" >/dev/null 2>&1 || ip "-$family" -batch "$stem.link" || return
  cat "$stem.link" >"$state.$device"
  ip "-$family" route show proto 171 | while read -r range _; do
    grep -qF " $range " "$stem.routes" || ip "-$family" route delete "$range" proto 171
  done
  [ ! -s "$stem.link" ] || forget_peers
  ip "-$family" -force -batch "$stem.routes" && bridge -force -batch "$stem.fdb"
}

forget_peers() {
  bridge fdb show dev "$device" | while read -r mac _; do
    grep -qF " $mac " "$stem.fdb" || bridge fdb delete "$mac" dev "$device"
  done
}

show_routes() {
  [ -e "$stem.routes" ] || return 0
  ip "-$family" route show proto 171 | sed 's/^/route /; s/ linkdown//'
  [ -s "$stem.link" ] || return 0
  ip "-$family" -oneline address show dev "$device" scope global | sed 's/^[0-9]*:/address/; s/ scope.*//'
  ip "-$family" neighbour show dev "$device" nud permanent | sed 's/^/neighbour /'
  bridge fdb show dev "$device" | sed 's/^/tunnel /'
}

remove_routes() {
  [ -e "$stem.routes" ] || return 0
  ip "-$family" route flush proto 171
  ip link delete "$device"
}

# iptables, and so ufw

unhook() { while "$iptables" -w -t "$1" -D "$2" -j "$3" 2>/dev/null; do :; done; }

# Jumps from chain $2 of table $1 to chain $3, just before the first rule that may turn away all that is left. So the
# operator's rules for certain addresses or ports have the first word, as have those of Kubernetes and of Docker.
hook() {
  ! "$iptables" -w -t "$1" -C "$2" -j "$3" 2>/dev/null || return 0
  position=$("$iptables" -w -t "$1" -S "$2" | sed 1d | grep -n -m 1 -vE -e ' (-s|-d|--dports?|--match-set) ' \
    -e ' -j (ACCEPT|KUBE-|DOCKER|CNI-|FLANNEL|CILIUM|cali-|SLIP|ufw6?-before-)' | cut -d : -f 1)
  if [ -n "$position" ] && [ "$1" = filter ]; then
    "$iptables" -w -t "$1" -I "$2" "$position" -j "$3"
  else
    "$iptables" -w -t "$1" -A "$2" -j "$3"
  fi
}

each_hook() {
  for each in $HOOKS; do
    chains=${each#*:}
    "$1" "${each%%:*}" "${chains%:*}" "${chains#*:}" || return
  done
}

# A jump that stands after a rule which ends the chain is moved.
rehook() {
  if "$iptables" -w -t "$1" -S "$2" | grep -A 9999 -E -e "^-A $2 -j (DROP|REJECT)" | grep -q -e " -j $3\$"; then
    unhook "$@"
  fi
  hook "$@"
}

mend_rules() {
  has "$iptables" || return 0
  "$iptables-restore" -w --noflush "$stem.rules" && each_hook "$1"
}

show_rules() {
  {
    "$iptables" -w -S
    "$iptables" -w -t nat -S POSTROUTING
    "$iptables" -w -t nat -S "$prefix-PODS"
  } | sed -n "/ $prefix-/s/^-A/$iptables -A/p"
}

remove_rules() {
  each_hook unhook
  sed -n '/^[*C]/p; s/^:\([^ ]*\).*/-F \1/p' "$stem.rules" | "$iptables-restore" -w --noflush
  sed -n '/^[*C]/p; s/^:\([^ ]*\).*/-X \1/p' "$stem.rules" | "$iptables-restore" -w --noflush
}

# The operator's own nftables chains, in which what iptables accepts counts for nothing

# Calls function $1 with the family, table, name and hook of each.
each_chain() {
  has nft || return 0
  nft list chains | while read -r word first second third _; do
    case $word in
      table) kind=$first table=$second ;;
      chain) chain=$first ;;
      type)
        case $kind:$table:$chain in
          *:filter:INPUT | *:filter:FORWARD | *:firewalld:* | *:kube-* | *:calico* | *:cilium* | *:docker*) ;;
          inet:* | ip:* | ip6:*)
            case $first:$third in filter:input | filter:forward) "$1" "$kind" "$table" "$chain" "$third" || exit ;; esac
            ;;
        esac
        ;;
    esac
  done
}

# As for iptables, the jump goes before the first rule that may turn away all that is left.
mend_chain() {
  rules=$(nft --handle list chain "$1" "$2" "$3")
  before=$(echo "$rules" | grep -vE 'type filter|[sd]addr |dport ' | grep -m 1 -wE 'drop|reject|jump|goto|vmap')
  case $before:$rules in :*' policy drop;'*) ;; :*) return 0 ;; esac
  case $1 in inet) families='ip6?' ;; *) families=$1 ;; esac
  {
    echo "add chain $1 $2 $prefix-$4"
    echo "flush chain $1 $2 $prefix-$4"
    grep -E "^$4 $families " "$here/nftables.rules" | while read -r _ rule; do echo "add rule $1 $2 $prefix-$4 $rule"; done
    case $rules in
      *"jump $prefix-$4"*) ;;
      *) if [ -n "$before" ]; then
        echo "insert rule $1 $2 $3 position ${before##* } jump $prefix-$4"
      else
        echo "add rule $1 $2 $3 jump $prefix-$4"
      fi ;;
    esac
  } | nft --file -
}

show_chain() {
  nft --stateless list chain "$1" "$2" "$3" | grep -qE -w "drop|reject|jump|goto" || return 0
  if nft list chain "$1" "$2" "$3" | grep -q "jump $prefix-$4"; then
    nft list chain "$1" "$2" "$prefix-$4" | grep accept | tr -d '\t' | while read -r rule; do echo "nft $1 $2 $rule"; done
  else
    echo "nft $1 $2 $3 without Slipway's rules"
  fi
}

remove_from_chain() {
  nft --handle list chain "$1" "$2" "$3" | grep "jump $prefix-$4" | while read -r rule; do
    nft delete rule "$1" "$2" "$3" handle "${rule##* }"
  done
  nft flush chain "$1" "$2" "$prefix-$4" && nft delete chain "$1" "$2" "$prefix-$4"
  return 0
}

# firewalld reads its policies itself, at boot and when it is told to.
reload_firewalld() {
  [ "$prefix" = SLIPWAY ] && has firewall-cmd || return 0
  # shellcheck disable=SC2086
  now=$(cat $POLICIES 2>/dev/null)
  [ "$now" != "$(cat "$state.firewalld" 2>/dev/null)" ] || return 0
  if systemctl --quiet is-active firewalld.service; then firewall-cmd --quiet --reload || return; fi
  echo "$now" >"$state.firewalld"
}

show() { { each_family show_routes; each_family show_rules; each_chain show_chain; } 2>/dev/null; }

check() {
  [ -e "$state.right" ] || return 0
  now=$(show)
  [ "$now" != "$(cat "$state.right")" ] || return 0
  echo "$now" | grep -vxFf - "$state.right" | sed 's/^/missing: /'
  echo "$now" | grep -vxFf "$state.right" | sed -n 's/^./not wanted: &/p'
}

# Notes what is in force once all is right, for `watch` and `check` to compare with.
mend() {
  status=0
  # A flush has taken kube-proxy's rules too, and it may not write them all again for an hour.
  if check | grep -q '^missing: ip6*tables'; then systemctl --no-block try-restart kube-proxy.service 2>/dev/null; fi
  each_family mend_rules "$1" || status=1
  each_chain mend_chain || status=1
  each_family mend_routes || status=1
  [ "$status" -eq 0 ] && right=$(show) && echo "$right" >"$state.new" && mv "$state.new" "$state.right"
}

case $1 in
  start) mkdir -p "${state%/*}" && reload_firewalld && mend rehook ;;
  watch)
    right=$(cat "$state.right")
    while sleep 5; do
      [ "$(show)" = "$right" ] || { echo 'Routes or rules have changed. Putting them back.' && mend hook; }
    done
    ;;
  check) check ;;
  remove)
    {
      each_family remove_routes
      each_family remove_rules
      each_chain remove_from_chain
      # shellcheck disable=SC2086
      [ "$prefix" != SLIPWAY ] || rm -f $POLICIES
      reload_firewalld
    } 2>/dev/null
    rm -f "$state".*
    ;;
esac
