#!/bin/bash
# Prints how long `run` takes on Debian's 7.3 with an empty cache, and then after one edit to the
# JIT, to the verifier's rewrites and to its analysis.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
cd "$work"
export JITCHECK_CACHE=$work/cache

tar --extract --file /usr/src/linux-source-7.3.tar.xz
printf -- '-- program main\nr0 = 0\nexit\n' >both.case
printf -- '-- machine\nway: direct\n' | cat - both.case >direct.case

time_run() {
  TIMEFORMAT="%1R s  $1"
  time "$root/build/jitcheck" run "$2" --kernel linux-source-7.3 >/dev/null 2>&1
}
edit() { echo "int edited_$RANDOM$RANDOM;" >>"linux-source-7.3/$1"; }

time_run "a new tree, for the direct way" direct.case
time_run "its verifier too" both.case
time_run "nothing changed" both.case
edit arch/arm64/net/bpf_jit_comp.c
time_run "an edit to the JIT, for the direct way" direct.case
time_run "its verifier too" both.case
edit kernel/bpf/fixups.c
time_run "an edit to fixups.c" both.case
edit kernel/bpf/verifier.c
time_run "an edit to verifier.c" both.case
