# shellcheck shell=sh disable=SC2154
# Passes files from one host to another. Stdin has a key for this one pass, so that an image is never in the clear.
read -r PASS_KEY
export PASS_KEY
BUFFER=262144

cipher() { openssl enc -aes-128-ctr -pass env:PASS_KEY -pbkdf2 -iter 1 -bufsize "$BUFFER" "$@"; }

# Sends the files to the first that connects to socat's address $1. The listener ends with that, or by itself.
give() {
  address=$1
  shift
  for path in "$@"; do [ -f "$path" ] || { emit missing "$path" && return 1; }; done
  cat -- "$@" | cipher | socat -d -d -b "$BUFFER" -T 20 -u - "$address,reuseaddr,accept-timeout=20" 2>&1 |
    while read -r line; do
      case $line in *' listening on '*) emit listening ;; esac
    done
}

# Under write token $1, stages what comes from socat's address $2. Pairs follow: each file's SHA-256 and its size.
take() {
  open_stage "$1"
  address=$2
  shift 2
  socat -b "$BUFFER" -T 20 -u "$address,connect-timeout=3" - | cipher -d | while [ $# -gt 0 ]; do
    # The size is the Temporal worker's word, so no peer can fill the disk.
    dd bs=1M iflag=fullblock,count_bytes count="$2" of="$part" status=none && keep_part "$1" || exit 1
    shift 2
  done
}

case $1 in give | take) "$@" ;; esac
