# shellcheck shell=sh
# Each line on stdin is `text` or `tree`, a tab and a path. Prints the mode and owner of it and, for `text`, its contents;
# for `tree`, those of all that is in it.
describe() {
  [ "$1" != text ] || emit_file "$2"
  depth=0
  [ "$1" != tree ] || depth=9
  find -L "$2" -maxdepth "$depth" -printf 'file\t%p\t%m\t%u:%g\n' 2>/dev/null
}
each_record describe "$(cat)"
true
