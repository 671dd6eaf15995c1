#!/bin/sh
# A thin for any architecture is this script, followed by the runner in gzip's format. It writes the runner out.
{
  while read -r line && [ "$line" != exit ]; do :; done
  exec gzip -dc
} <"$0"
exit
