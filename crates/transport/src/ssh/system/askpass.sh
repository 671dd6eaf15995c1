#!/bin/sh
# The system's ssh runs this to ask a question, which brine answers through two named pipes.
printf '%s\n%s\n%s\000' "$PPID" "$SSH_ASKPASS_PROMPT" "$1" >"$BRINE_SSH_FOLDER/questions"
[ "$SSH_ASKPASS_PROMPT" = none ] && exit
IFS= read -r answer <"$BRINE_SSH_FOLDER/answers" && printf '%s\n' "$answer"
