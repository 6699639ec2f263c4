# shellcheck shell=sh
# Answers the questions on stdin, one per line: a kind, a tab and a name. $1 names the services whose health is
# wanted, or is `*`. With $2 set, containerd's images are listed.
checked=$1 with_images=$2

directories='' files='' hashed='' quoted='' units=''

# Starting a process takes longer than anything else here, so paths are gathered, to be asked about together.
observe_path() {
  if [ -d "$2" ]; then
    directories=$directories$2$NEWLINE
  elif [ -L "$2" ]; then
    printf 'path\t%s\tlink\t777\t0:0\t' "$2"
    readlink "$2" || echo
  elif [ -e "$2" ] && [ "$1" = digest ]; then
    hashed=$hashed$2$NEWLINE
  elif [ -e "$2" ]; then
    [ "$1" != content ] || quoted=$quoted$2$NEWLINE
    files=$files$2$NEWLINE
  fi
}

# Prints the digest of file $2, by OpenSSL if it can, which is several times faster. That of a file of a megabyte or
# more is noted under $1 until the host boots.
hash_once() {
  digest=$(openssl dgst -sha256 -r <"$2" 2>/dev/null || sha256sum <"$2") || return
  echo "${digest%% *}"
  # A smaller one is quick to hash, and may change twice within the grain of its time.
  case $1 in *-???????*-*) mkdir -p "$RUN/digests" && echo "${digest%% *}" >"$RUN/digests/$1" ;; esac 2>/dev/null
}

answer() {
  case $1 in
    content | digest | presence) observe_path "$1" "$2" ;;
    unit) units=$units$2.service$NEWLINE ;;
    command) case $2 in /*) [ -e "$2" ] ;; *) command -v "$2" >/dev/null ;; esac && emit command "$2" ;;
    group | passwd) emit_output "$1:$2" getent "$1" "$2" ;;
    sysctl) emit_file "/proc/sys/$(echo "$2" | tr . /)" ;;
  esac
}

each_record answer "$(cat)"
for path in "$STATE/identity" "$STATE/installing" "$RUN"/started/* "$STATE"/images/*; do
  [ ! -f "$path" ] || quoted=$quoted$path$NEWLINE
done
on_each "$quoted" stat --dereference --printf 'size\t%n\t%s\n'
emit contents "$(on_each "$quoted" cat | base64 -w0)"
on_each "$directories" stat --dereference --printf 'path\t%n\tdirectory\t%a\t%u:%g\n'
on_each "$files" stat --printf 'path\t%n\tfile\t%a\t%u:%g\n'
on_each "$hashed" stat --printf "$INODE\t%a\t%u:%g\t%n\n" | {
  while IFS=$TAB read -r memo mode owner path; do
    if { read -r digest <"$STATE/digests/$memo" || read -r digest <"$RUN/digests/$memo"; } 2>/dev/null; then
      emit path "$path" file "$mode" "$owner" "$digest"
    else
      emit path "$path" file "$mode" "$owner" "$(hash_once "$memo" "$path")" &
    fi
  done
  wait
}

emit_output units on_each "$units" systemctl show --property=Id,ActiveState,UnitFileState,InvocationID,Job
emit_output fence fence
[ ! -d "$STATE/stage" ] || emit_output staged ls "$STATE/stage"
emit_output pods running_pods
emit_output modules ls /sys/module
# Built-in modules are missing from /sys/module unless they have parameters.
emit_output bridge-filter test -d /proc/sys/net/bridge
if [ -n "$with_images" ] && [ -S /run/containerd/containerd.sock ]; then
  emit_output images timeout 10 ctr -n k8s.io images ls -q
fi

case " $checked " in ' * ' | *' pod-network '*)
  keeper=/etc/kubernetes/pod-network/keep-network.sh
  if [ -f "$keeper" ]; then sh "$keeper" check | while read -r line; do emit astray "$line"; done & fi
  ;;
esac

for path in /etc/kubernetes/health/*.curl; do
  name=${path##*/}
  name=${name%.curl}
  case " $checked " in ' * ' | *" $name "*)
    if [ -f "$path" ]; then { probe "$name" >/dev/null 2>&1 || emit unhealthy "$name"; } & fi
    ;;
  esac
done
wait
