# shellcheck shell=sh
# Adds the public key on stdin to the login user's authorized_keys. Folded into one line, as start.sh is.
set -e
umask 077
read -r kind key comment
cd
mkdir -p .ssh
keys=.ssh/authorized_keys
touch "$keys"
grep -v '^ *#' "$keys" | grep -qF "$kind $key" && exit
# The last line may lack its end.
[ -z "$(tail -c 1 "$keys")" ] || echo >>"$keys"
printf '%s %s %s\n' "$kind" "$key" "$comment" >>"$keys"
# Under SELinux, sshd reads the file only if it has the right label.
restorecon -R .ssh 2>/dev/null || true
