# shellcheck shell=sh
# Says whether this host or a neighbour has address $1, whose URL is $2. One answers ARP whatever its firewall drops.
[ -z "$(ip address show to "$1")" ] || emit taken
ip neighbour flush to "$1" 2>/dev/null
curl --disable --silent --noproxy '*' --max-time 2 --output /dev/null "$2"
case $(ip neighbour show to "$1") in *REACHABLE*) emit taken ;; esac
