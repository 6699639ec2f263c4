# shellcheck shell=sh
# Keeps this host's controllers out of an election, under write token $1.
# `hold SECONDS NAME...` freezes them, for that long at most. `release NAME...` lets them go on, and `end NAME...` ends
# those that led, since they would act beside the new leader until they noticed. They start again by themselves.
# `describe NAME...` only asks each whether it leads.
token=$1 verb=$2
shift 2

# The kernel keeps 15 characters of a process's name.
processes() {
  for name; do grep -slxF "$(printf %.15s "$name")" /proc/[0-9]*/comm; done | cut -d/ -f3
}

# A leader's identity begins with it.
emit hostname "$(uname -n | tr '[:upper:]' '[:lower:]')"

# shellcheck disable=SC2046,SC2086
case $verb in
  describe)
    for name; do
      metrics_of "$name" --max-time 5 2>/dev/null | sed -n "s/^leader_election_master_status{.*} /leads$TAB$name$TAB/p"
    done
    ;;
  hold)
    require_token "$token"
    seconds=$1
    shift
    held=$(processes "$@")
    [ -n "$held" ] || exit 0
    systemd-run --quiet --collect --on-active "$seconds" --timer-property AccuracySec=1s \
      sh -c 'kill -s CONT "$@" 2>/dev/null || true' - $held || exit 1
    kill -s STOP $held
    ;;
  release) kill -s CONT $(processes "$@") 2>/dev/null || true ;;
  end) kill -s KILL $(processes "$@") 2>/dev/null || true ;;
esac
