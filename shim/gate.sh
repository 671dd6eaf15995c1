# shellcheck shell=sh disable=SC3067
# Finds out whether the pre-flight script is due, and holds the host lock while the master runs it on another channel:
# the lock is the effective user's, and the script the login user's. Folded into one line, as start.sh is.
marker=$1 thin_dir=$2 wipe=$3 always=$4 parent=$5 note=$6
own=.brine-${LOGNAME:-${USER:-user}}
# The folder for thins is the sign of an earlier contact. With a thin_dir, a folder elsewhere counts only if it holds a
# note that the script has run for that thin_dir, which could not be made.
sign=$own${thin_dir:+/for/$thin_dir}
set -- ${thin_dir:+"$thin_dir/$own"} "/var/tmp/$sign" "${HOME:-/var/lib}/$sign" "/tmp/$sign" "/dev/shm/$sign"

leave_if_known() {
  for folder; do
    [ -z "$always" ] && [ -O "$folder" ] && echo "$marker known" && exit
  done
}

# The same folders as the runner's, in the same order.
enter_store() {
  user=$(id -u)
  home=$({ getent passwd "$user" || grep "^[^:]*:[^:]*:$user:" /etc/passwd; } 2>/dev/null | head -n 1 | cut -d: -f6)
  system=$([ "$user" = 0 ] && echo /var/lib/brine)
  set -- ${system:+"$system"} ${home:+"$home/.local/state/brine"} "/var/tmp/.brine-state-$user"
  [ "$BRINE_STATE_DIR" ] && set -- "$BRINE_STATE_DIR"
  for store; do
    { (umask 022 && mkdir -p "${store%/*}") && (umask 077 && mkdir -p "$store") && cd "$store" && [ -O . ] && [ -w . ]; } || continue
    [ "$(find "$store" -prune -user "$user")" ] && [ "$(find . -prune ! -perm -020 ! -perm -002)" ] && enter_own_part && return
  done
  return 1
}

# The first machine to use a home folder gets the folder itself.
enter_own_part() {
  [ "$store" = /var/lib/brine ] && return
  machine=$(uname -n)-$(cat /etc/machine-id 2>/dev/null)
  ln -s "$machine" machine 2>/dev/null || [ "$(readlink machine)" = "$machine" ] && return
  (umask 077 && mkdir -p "machines/$machine") && cd "machines/$machine" || return
}

take_lock() {
  (umask 077 && : >>lock) && exec 8<"${BRINE_STATE_DIR:-/}" 9>>lock || return
  if ! { flock -n 8 && flock -n 9; }; then
    [ "$parent" ] && grep -qF "\"$parent\"" lock && return
    echo "$marker waiting $(head -n 1 lock)"
    flock 8 && flock 9 || return
  fi
  printf '%s\n' "$note" >lock || true
}

echo "$marker ready"
leave_if_known "$@"
start=$PWD
if command -v flock >/dev/null; then
  { enter_store && take_lock; } || exit
fi
cd "$start" 2>/dev/null || cd / || exit
leave_if_known "$@"

trap : HUP
echo "$marker due"
read -r staged || exit
if ! read -r verdict; then
  # The master is gone, but the script may not be.
  while grep -qsF "$staged" /proc/[0-9]*/cmdline; do
    sleep 1
  done
elif [ "$verdict" = passed ] && [ -z "$wipe" ]; then
  umask 077
  for folder; do
    mkdir -p "$folder" 2>/dev/null && [ -O "$folder" ] && break
  done
fi
