#!/bin/bash
# bench/prove-programs.sh [KERNEL]: the seconds that `prove` takes for generated programs of several
# lengths, and for each shipped rule. Few of a program's instructions are alike, so that few proofs
# are shared.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
prove=("$root/build/jitcheck" prove --kernel "${1:-7.3}" --out "$work/out")

# program_of LENGTH
program_of() {
  local operators=(+ - '*' '&' '|' ^) tests=('==' '>' 's<' '&') count reg
  RANDOM=1
  echo '-- program main'
  for reg in 0 2 3 4 5 6 7 8 9; do echo "r$reg = *(u64 *)(r1 +0)"; done
  for ((count = 10; count < $1; count += 5)); do
    reg=$((RANDOM % 8 + 2))
    echo "r$reg ${operators[RANDOM % 6]}= $((RANDOM * RANDOM))"
    echo "*(u32 *)(r10 -$((RANDOM % 128 * 4 + 4))) = r$reg"
    echo "if r$reg ${tests[RANDOM % 4]} $RANDOM goto +2"
    echo "r$reg = *(u16 *)(r1 +$((RANDOM % 4000)))"
    echo "w0 ${operators[RANDOM % 6]}= w$reg"
  done
  printf 'exit\n-- mem 4096\n'
}

program_of 10 >"$work/a.case"
"${prove[@]}" "$work/a.case" >/dev/null
for length in 1000 2000 4000 8000 16000; do
  program_of "$length" >"$work/a.case"
  TIMEFORMAT="%1R s  $length instructions"
  time "${prove[@]}" "$work/a.case" >/dev/null
done
for rule in "$root"/corpus/rules/right/*.rule; do
  TIMEFORMAT="%1R s  ${rule##*/}, with compiling"
  time "${prove[@]}" "$rule" >/dev/null 2>&1
  TIMEFORMAT="%1R s  again"
  time "${prove[@]}" "$rule" >/dev/null
done
