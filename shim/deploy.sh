# shellcheck shell=sh disable=SC2154,SC3067
# Puts the runner into the first folder that can hold it, and starts it. Continues start.sh, whose arguments are
# the folders to try.

say() {
  printf '%s %s\n' "$marker" "$*"
}

# Ends `install`, which is a subshell.
refuse() {
  say unusable "$base: $*"
  exit 1
}

receive() {
  if [ "$encoding" = raw ]; then
    head -c "$length"
  else
    head -c "$length" | base64 -d
  fi
}

# Ends with 1 if the folder will not do, and with 2 if the master has left.
install() (
  umask 077
  aside=new-$marker
  [ -L "$base/$own" ] && refuse "$own is a symbolic link"
  [ -e "$base/$own" ] && [ ! -O "$base/$own" ] && refuse "$own belongs to another user"
  fault=$(mkdir -p "$base/$own/$aside" 2>&1) || refuse "cannot make a folder (${fault##*: })"
  cd "$base/$own" || refuse "cannot enter $own"
  trap 'rm -rf "$aside"; rmdir "$base/$own" 2>/dev/null' EXIT
  trap 'exit 2' HUP PIPE TERM
  case $([ -O . ] && ls -ld .) in
    drwx?-??-?*) ;;
    *) refuse "others can write to $own" ;;
  esac
  # What killed deployments left.
  set -- new-*
  [ $# = 1 ] || find . -maxdepth 1 -name 'new-*' -mmin +60 -exec rm -rf {} + 2>/dev/null

  echo '#!/bin/sh' 2>/dev/null >"$aside/thin" || refuse "it is full"
  chmod 700 "$aside/thin"
  if ! "./$aside/thin" 2>/dev/null; then
    rm -rf "$version"
    refuse "programs cannot run there (noexec)"
  fi

  say send "$(uname -sm)"
  # The master chooses the archive by that. First come its SHA-256, and its length as it is sent.
  read -r digest length || exit 2
  # The whole archive must be read even if it cannot be kept, or its rest would be taken for the next one.
  receive | { cat 2>/dev/null >"$aside/thin" || ! cat >/dev/null; } || refuse "it is full"
  [ "$(sha256sum <"$aside/thin")" = "$digest  -" ] || refuse "the archive arrived damaged"
  fault=$(cd "$aside" && unset TAR_OPTIONS GZIP && tar -xmozf thin brine-runner 2>&1) || refuse "cannot unpack (${fault##*: })"

  # A rename leaves a running copy undisturbed, and lets deployments race.
  if [ -L "$version" ] || [ -f "$version" ] || [ -d "$version/brine-runner" ]; then
    rm -rf "$version"
  fi
  mkdir -m 700 "$version" 2>/dev/null || chmod 700 "$version" || refuse "cannot rename"
  mv -f "$aside/brine-runner" "$version/" || refuse "cannot rename"
  trap 'rm -rf "$aside"' EXIT
)

decoder=base64
[ "$encoding" = raw ] && decoder=
for tool in ls mkdir rm rmdir mv chmod cat head uname sha256sum tar gzip $decoder; do
  command -v "$tool" >/dev/null || { say lacks "$tool"; exit 127; }
done

# A copy for one job gets a folder of its own, which no other job's wipe can take away.
[ "$wipe" ] && version=once-$marker
for base in ${thin_dir:+"$thin_dir"} "$@"; do
  [ -z "$regen" ] && enter "$base" && run
  install || { [ $? = 1 ] && continue; exit 1; }
  enter "$base" && run
  say unusable "$base: the runner vanished, or the file system does not keep owners and modes"
done
say homeless
exit 1
