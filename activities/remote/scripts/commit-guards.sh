# shellcheck shell=sh
# Operations that decide whether a commit may go on.

# Tells the operator what the commit is waiting for.
note() { emit note "$1"; }

# Says which step the operations after this one belong to.
op_step() { emit step "$1"; }

fail() {
  emit fail "$1"
  exit 1
}

# Goes on only if the file at $1 still has SHA-256 $2, or is still missing.
op_unchanged() {
  now=$(sha256sum "$1" 2>/dev/null || echo missing)
  [ "${now%% *}" = "$2" ] || fail 'another run claimed the cluster first'
}

op_fence() {
  require_token "$1"
  seen=$STATE/fence/$(fence)
  [ "$seen" != "$STATE/fence/$1" ] || [ ! -e "$seen" ] || return 0
  if [ -e "$seen" ]; then
    mv "$seen" "$STATE/fence/$1"
  else
    (umask 077 && mkdir -p "$STATE/fence" && : >"$STATE/fence/$1") || fail "cannot write to $STATE"
    chmod 700 "$STATE"
  fi
  sync "$STATE/fence"
}

op_identity() {
  if [ ! -f "$STATE/identity" ]; then
    # What is withheld here is of runs whose numbers may come again.
    [ ! -d "$RUN/withheld" ] || rm -rf "$RUN/withheld"
    write_file "$STATE/identity" 600 "$1"
  fi
  # It ends in no newline, which `read` reports.
  IFS= read -r identity <"$STATE/identity" || true
  [ "$identity" = "$(printf %b "$1")" ] || fail "this host belongs to another cluster, or has another name: $identity"
}

# Gives the host up. The fence stays in memory, so that a worker which wakes late is still refused.
# With $1 set, so does the withheld text of the failure that is being rolled back.
op_release() {
  drop_kept "$STATE"/journal/*/*.at "$STATE"/originals/*.at
  rm -rf "$RUN/fence"
  cp -r "$STATE/fence" "$RUN/fence"
  for path in "$STATE"/*; do
    case ${path##*/} in identity | installing) ;; *) rm -rf "$path" ;; esac
  done
  rm "$STATE/identity" 2>/dev/null || true
  [ -n "$1" ] || rm -rf "$RUN/withheld"
  op_remove_directory "$STATE"
}
