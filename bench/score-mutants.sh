#!/bin/bash
# bench/score-mutants.sh DIR jit|anywhere KERNEL COUNT [SKIP]: gives a default `check --fail-fast` to COUNT
# mutants that compile, after number SKIP. It goes on from what DIR holds. Build with scripts/test first.
# bench/mutants/main.cpp says which lines each scope has.
set -euo pipefail
build=$(dirname "$(readlink -f "$0")")/../build
directory=${1:?usage: score-mutants.sh DIR jit|anywhere KERNEL COUNT [SKIP]} scope=${2:?} kernel=${3:?} count=${4:?} skip=${5:-0}
[[ -d $directory/patches ]] || {
  "$build/bench/mutants" "$directory/new" "$scope" "$kernel" >&2
  mv "$directory/new" "$directory/patches"
}

# outcome_of PATCH WORK
outcome_of() {
  local status=0
  "$build/jitcheck" check --fail-fast --seed 1 --kernel "$kernel" --patch "$1" --out "$2/out" \
    >"$2/log" 2>&1 || status=$?
  case $status in
    0) echo survived ;;
    1) echo caught ;;
    2) if grep -q 'does not compile' "$2/log"; then echo "does not compile"; else echo error; fi ;;
    3) echo "not checked" ;;
    *) exit "$status" ;;
  esac
}

declare -A tally
for patch in "$directory"/patches/*.patch; do
  ((count > 0)) || break
  ((skip-- <= 0)) || continue
  name=$(basename "$patch" .patch)
  work=$directory/runs/$name
  if [[ ! -f $work/result ]]; then
    rm -rf "$work"
    mkdir -p "$work"
    SECONDS=0
    outcome=$(outcome_of "$patch" "$work")
    rm -rf "$work/out/corpus"
    printf '%s\t%s\t%s s\t%s\n' "$name" "$outcome" "$SECONDS" "$(head -n 1 "$patch")" >"$work/new"
    mv "$work/new" "$work/result"
  fi
  outcome=$(cut -f 2 "$work/result")
  [[ $outcome != "does not compile" ]] || continue
  cat "$work/result"
  tally[$outcome]=$((${tally[$outcome]:-0} + 1))
  count=$((count - 1))
done
for outcome in "${!tally[@]}"; do echo "${tally[$outcome]} $outcome"; done | sort -rn
