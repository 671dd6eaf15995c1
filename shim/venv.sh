# shellcheck shell=sh disable=SC2154
# Becomes the Salt Bundle's Python, if the bundle can be trusted. Continues start.sh.
# The master sets `loader`, the Python that receives the agent.

# Prints the first path that someone whom we do not trust could change. The arguments are find's.
first_foreign() {
  find "$@" \( ! -user 0 ! -user "$user" ! -user "${SUDO_UID:-0}" -o ! -type l \( -perm -020 -o -perm -002 \) ! \( -type d -perm "$harmless" \) \) -print 2>/dev/null | head -n 1
}

# Whoever can write to a folder above the bundle could swap it, unless that folder is sticky.
first_foreign_above() {
  harmless=-1000 path=$1
  while [ "$path" ]; do
    first_foreign "$path" -prune
    path=${path%/*}
  done
}

# Prints why the bundle will not do.
judge() {
  for tool in find id head; do
    command -v "$tool" >/dev/null || { echo "the host has no $tool to check it with"; return; }
  done
  cd -P "$bundle" 2>/dev/null || { echo "it cannot be entered"; return; }
  user=$(id -u)
  foreign=$({ first_foreign_above "$bundle"; first_foreign_above "$PWD"; harmless=0; first_foreign "$PWD"; } | head -n 1)
  if [ "$foreign" ]; then
    echo "another user owns $foreign or can write to it"
  elif [ ! -x bin/python ]; then
    echo "bin/python is missing or cannot be run"
  fi
}

bundle=${hash_file%/*}
fault=$(judge)
if [ -z "$fault" ]; then
  # Python imports from the folder in which it starts.
  cd / || exit
  PWD=$start
  unset OLDPWD
  exec "$bundle/bin/python" -c "$loader" "$marker" "$opening" "$encoding" "$start" "$hash_file" "$wipe"
fi
echo "$marker unfit $fault"
exit 1
