#!/bin/sh
# Runs the ptxas that is in the folder `real` beside this script.
set -eu
for word; do
  case $word in
    # ptxas knows no escapes in a source's path: it stops at a quote, and splits the path at a backslash.
    # wavesim's loader decodes these again.
    *.s) sed -i -e '/^[[:space:]]*\.file/!b' -e 's/%/%25/g; s/\\\\/%5C%5C/g; s/\\"/%5C%22/g; s/\\/%5C/g' -- "$word" ;;
    *) continue ;;
  esac
  # The cubin's own copy of the PTX has no comments and no `.loc` directives. The site table needs both.
  if grep -q '^// wavesim sites: ' -- "$word"; then
    bytes=$(od -An -v -tu1 -- "$word" | sed -E 's/ +/,/g; s/^,/.b8 /')
    printf '\n.section .debug_str {\n%s\n.b8 0\n}\n' "$bytes" >>"$word"
  fi
done
# With line information, a cubin keeps the PTX that it was made from, which is what wavesim runs. Since LLVM 20,
# no flag of clang's reaches the ptxas that runs in the link.
exec "${0%/*}/real/ptxas" -lineinfo "$@"
