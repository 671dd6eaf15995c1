# shellcheck shell=sh
# Runs ssh and names its process. When the input closes, as it does even if brine is killed, this ends ssh and its
# proxies, which are in this script's own process group, and removes their files.
folder=$1 askpass=$2
shift 2
command -v ssh >/dev/null || exit
ssh "$@" </dev/null &
trap '' TERM PIPE
echo "$!"
exec >/dev/null 2>&1
read -r _
kill 0
kill -CONT 0
wait
rm -rf "$folder" "$askpass"
