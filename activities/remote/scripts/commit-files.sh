# shellcheck shell=sh
# Operations on paths. A path is replaced by renaming a dot-named file onto it, which no watcher mistakes for the real one.

# The paths whose drafts wait to be published, one on each line.
drafted=

draft_of() { draft=${1%/*}/.${1##*/}.slipway-new; }

begin_draft() {
  case $NEWLINE$drafted in *"$NEWLINE$1$NEWLINE"*) op_publish ;; esac
  draft_of "$1"
  drafted=$drafted$1$NEWLINE
}

note_draft() {
  draft_of "$1"
  [ -L "$draft" ] || written=$written$draft$NEWLINE
  case $NEWLINE$parents in *"$NEWLINE${1%/*}/$NEWLINE"*) ;; *) parents=$parents${1%/*}/$NEWLINE ;; esac
}

rename_draft() { draft_of "$1" && mv -fT "$draft" "$1"; }

remove_draft() { draft_of "$1" && rm -f "$draft"; }

# Makes the drafts durable, gives them their names in order, and makes that durable. Paths that are written one after
# another share these two waits for the disk; any other operation finds them all in place.
op_publish() {
  [ -n "$drafted" ] || return 0
  written='' parents=''
  each_record note_draft "$drafted"
  on_each "$written" sync
  each_record rename_draft "$drafted"
  on_each "$parents" sync
  drafted=
}

drop_drafts() { each_record remove_draft "$drafted"; }

# Drafts file $1. $2 is its mode, then a space and its owner unless that is root. $3 is its text, for printf's %b.
op_file() {
  begin_draft "$1"
  case $2 in *' '*) owner=${2#* } ;; *) owner=0:0 ;; esac
  # uutils' install does not replace a file from a pipe.
  [ ! -e "$draft" ] || rm "$draft"
  # install keeps it private until it is whole. The group is named, since a setgid directory would give another.
  printf %b "$3" | install -T -m "${2%% *}" -o "${owner%:*}" -g "${owner#*:}" /dev/stdin "$draft" ||
    fail "cannot write $1"
}

write_file() {
  op_file "$@"
  op_publish
}

op_create() {
  [ -e "$1" ] || write_file "$@"
}

op_link() {
  begin_draft "$1"
  ln -sfT "$2" "$draft"
}

op_binary() {
  begin_draft "$1"
  mv -fT "$STATE/stage/$2" "$draft"
  chmod 755 "$draft"
  # A file keeps its SELinux label when it moves, and the stage's would not let it run.
  if command -v restorecon >/dev/null; then restorecon "$draft"; fi
  sync "$draft"
  mkdir -p "$STATE/digests"
  memo=$STATE/digests/$(stat -c "$INODE" "$draft")
  echo "$2" >"$memo.new" && sync "$memo.new" && mv "$memo.new" "$memo"
  op_publish
}

op_directory() {
  [ -d "$1" ] || mkdir -p "$1"
  # Without the sign, chmod leaves a directory's setgid bit as it is.
  chmod "=$2" "$1"
}

is_directory() { [ -d "$1" ] && [ ! -L "$1" ]; }

exists() { [ -e "$1" ] || [ -L "$1" ]; }

is_same_file() { exists "$1" && [ "$(stat -c %d:%i "$1")" = "$(stat -c %d:%i "$2" 2>/dev/null)" ]; }

# A directory in a file's place is somebody else's.
op_remove() {
  draft_of "$1"
  is_directory "$1" || rm -f "$1" "$draft"
  if [ -d "${1%/*}" ]; then sync "${1%/*}"; fi
}

# What others have put there since is not ours to remove.
op_remove_directory() {
  rmdir "$1" 2>/dev/null || true
}

# The directory may be a mount point, so it stays.
op_empty() {
  for entry in "$1"/* "$1"/.[!.]*; do
    [ "${entry##*/}" = lost+found ] || rm -rf --one-file-system "$entry"
  done
}

# Renames $1 to $2. What is there already gets a number.
op_set_aside() {
  exists "$1" || return 0
  mkdir -p "${2%/*}"
  mv -T --backup=numbered "$1" "$2"
  sync "${2%/*}"
}

# Moves directory $1 to $2 if that leaves 3 GiB free, more than a new host needs. Otherwise it stays where it is.
op_move_if_room() {
  [ -d "$1" ] || return 0
  room=$(df -k --output=avail "$STATE" | tail -n 1)
  [ $((room - $(du -sk "$1" | cut -f 1))) -ge 3145728 ] || return 0
  draft_of "$2"
  rm -rf "$draft"
  if install -d -m 700 "${2%/*}" && cp -aT "$1" "$draft" && sync -f "$draft"; then
    op_set_aside "$draft" "$2"
    rm -rf --one-file-system "$1"
  fi
  rm -rf "$draft"
}

# Keeps the file at $1 as $2 by a hard link. If $2 is on another file system, the link lies beside the file.
op_keep() {
  [ -d "${2%/*}" ] || mkdir -p "${2%/*}"
  if exists "$2" || [ -L "$2.at" ] || ln -PT "$1" "$2" 2>/dev/null; then return 0; fi
  beside=${1%/*}/.slipway-${2##*/}
  ln -fPT "$1" "$beside"
  ln -sT "$beside" "$2.at"
  sync "${1%/*}"
}

# Where the file that was kept as $1 lies.
place_of() { readlink "$1.at" || echo "$1"; }

# Keeps somebody's file $1 as its original, $2. An older original of the path makes way.
op_keep_original() {
  kept=$(place_of "$2")
  if ! is_same_file "$kept" "$1"; then
    op_set_aside "$kept" "$STATE/overwritten/originals$1"
    rm -f "$2.at"
  fi
  op_keep "$1" "$2"
}

# Puts original $2 at $1. It stays an original until op_drop_original, so this can be repeated.
op_give_back() {
  kept=$(place_of "$2")
  ! is_same_file "$kept" "$1" || return 0
  mkdir -p "${1%/*}/"
  draft_of "$1"
  rm -f "$draft"
  ln -PT "$kept" "$draft" 2>/dev/null || { cp -aT "$kept" "$draft" && sync -f "${1%/*}/"; } || fail "cannot write $1"
  mv -fT "$draft" "$1"
  sync "${1%/*}/"
}

op_drop_original() {
  drop_kept "$1.at"
  rm -f "$1"
}

# Keeps someone's edit that undo is about to replace as $2, or, where there is no room for that, beside the file.
op_rescue() {
  ! is_same_file "$2" "$1" || return 0
  if ! mkdir -p "${2%/*}" || ! { ln -PT --backup=numbered "$1" "$2" || cp -aT --backup=numbered "$1" "$2"; }; then
    ln -PT --backup=numbered "$1" "${1%/*}/.${1##*/}.slipway-overwritten" || fail "cannot keep a copy of $1"
  fi 2>/dev/null
}

op_restore() {
  draft_of "$1"
  rm -f "$draft"
  mkdir -p "${1%/*}"
  mv -fT "$(place_of "$2")" "$1"
  sync "${1%/*}"
  disown_original "$1"
}

# Once somebody's file is back in its place, the link that kept it for a reset would only go stale.
disown_original() {
  original=$STATE/originals/$(printf %s "$1" | sha256sum | cut -c -64)
  if is_same_file "$(place_of "$original")" "$1"; then op_drop_original "$original"; fi
}

drop_kept() {
  for pointer in "$@"; do
    if [ -L "$pointer" ]; then rm -f "$(readlink "$pointer")" "$pointer"; fi
  done
}

# Writes journal file $1, after the links that it names, and forgets all but the last $3 runs.
op_journal() {
  [ -d "${1%/*}" ] || mkdir -p "${1%/*}"
  write_file "$1" 600 "$2"
  sync "$STATE/journal" "$STATE"
  most=$3
  set -- "$STATE"/journal/*
  [ $# -gt "$most" ] || return 0
  for run in $(printf '%s\n' "$@" | sort -V | head -n "-$most"); do
    drop_kept "$run"/*.at
    rm -rf "$run"
  done
}

# Forgets the commit whose journal is $1.json.
op_forget() {
  rm -f "$1.json"
  drop_kept "$1"-*.at
  rm -f "$1"-*
  op_remove_directory "${1%/*}"
}

# Forgets every commit, and each copy of a key that an undo has rescued.
op_forget_all() {
  drop_kept "$STATE"/journal/*/*.at
  rm -rf "$STATE/journal" "$STATE"/overwritten/[0-9]*/etc/kubernetes/ssl "$STATE"/overwritten/[0-9]*/var/lib/slipway \
    "$STATE"/overwritten/[0-9]*/etc/kubernetes/encryption.yaml*
}

# An upload that began before the fence was raised may add its file meanwhile, but no later one can.
op_clear_stage() {
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    if rm -rf "$STATE/stage" 2>/dev/null; then return 0; fi
    sleep 0.2
  done
  rm -rf "$STATE/stage"
}
