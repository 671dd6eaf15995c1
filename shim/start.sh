# shellcheck shell=sh disable=SC3065,SC3067
# Finds the runner and becomes it. This much travels on the command line; deploy.sh follows only when it is needed.
#
# Both are folded into one line, since csh allows no other: keep each comment on a line of its own, and each
# command on one line. `test -O` and `-k` are not POSIX, but dash, bash, ksh and busybox all have them.
marker=$1 version=$2 sizes=$3 encoding=$4 thin_dir=$5 wipe=$6 regen=$7 opening=$8
start=$PWD
own=.brine-${LOGNAME:-${USER:-user}}
case $thin_dir in
  [!/]*) thin_dir=$start/$thin_dir ;;
esac

# Is a whole runner under $1, where only we can change it? All is judged from inside its folder, so that
# the owner of a folder above cannot swap it between the check and the start.
enter() {
  cd "$1/$own/$version" 2>/dev/null && [ -O . ] && [ -O brine-runner ] && [ -x brine-runner ] || return
  # BLOCK_SIZE in the environment would change how ls prints the size.
  listed=$(LS_BLOCK_SIZE=1 ls -ldn . brine-runner)
  # Each architecture's runner has a size of its own.
  for size in $sizes; do
    case $listed in
      drwx?-??-?*-rwx?-??-?*" $size "*) return 0 ;;
    esac
  done
  return 1
}

run() {
  echo "$marker starting"
  PWD=$start
  unset OLDPWD
  set -- ./brine-runner "$marker" "$opening" "$encoding" "$start"
  [ "$wipe" ] || exec "$@"
  trap : HUP
  "$@"
  status=$?
  ./brine-runner --wipe
  # A sticky folder is one that all share, such as /tmp.
  [ -k "$thin_dir" ] || rmdir "$thin_dir" 2>/dev/null
  exit "$status"
}

[ "$encoding" = raw ] || stty raw -echo 2>/dev/null
set -- /var/tmp "${HOME:-/var/lib}" /tmp /dev/shm
for base; do
  [ -z "$regen" ] && enter "${thin_dir:-$base}" && run
done
echo "$marker absent"
IFS= read -r deploy && eval "$deploy"
