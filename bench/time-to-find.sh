#!/bin/bash
# bench/time-to-find.sh DIR [PLANT...]: a table of how soon one core finds each planted bug, by
# fuzzing alone and by proving alone, and whether `suite` fails. It goes on from what DIR holds. The
# default is all plants, each on the newest of Debian's trees that it fits. Build with scripts/test
# first.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
jitcheck=$root/build/jitcheck
directory=${1:?usage: time-to-find.sh DIR [PLANT...]}
shift
plants=("$@")
((${#plants[@]} != 0)) || mapfile -t plants < <(basename -s .plant "$root"/corpus/plants/*.plant)

# The functions below work on $plant, in $work.

# seconds_to_fail COMMAND...: from its start to its exit, or why there is no such time.
seconds_to_fail() {
  local start=${EPOCHREALTIME/[.,]/} status=0
  "$jitcheck" "$@" --kernel "$(<"$work/tree")" --plant "$plant" --jobs 1 --fail-fast \
    --out "$work/out" >"$work/log" 2>&1 || status=$?
  local tenths=$(((${EPOCHREALTIME/[.,]/} - start) / 100000))
  rm -rf "$work/out"
  case $status in
    1) echo "$((tenths / 10)).$((tenths % 10))" ;;
    0) echo no ;;
    3) echo not checked ;;
    *) cat "$work/log" >&2; return "$status" ;;
  esac
}

# This also builds the JIT in each configuration, which is no part of the times.
measure_tree() {
  local kernel status
  for kernel in 6.12 6.1; do
    status=0
    "$jitcheck" fuzz --runs 1 --jobs 1 --kernel $kernel --plant "$plant" --out "$work/out" \
      >"$work/log" 2>&1 || status=$?
    rm -rf "$work/out"
    if ((status != 2)); then echo $kernel; return; fi
  done
  cat "$work/log" >&2
  return 2
}

measure_suite() {
  local outcome
  outcome=$(seconds_to_fail suite) || return
  echo "${outcome/#[0-9]*/yes}"
}

# Three misses settle the median of five.
measure_fuzzing() {
  local seed outcome times=() misses=0
  for seed in 1 2 3 4 5; do
    outcome=$(seconds_to_fail fuzz --time 60s --seed $seed) || return
    if [[ $outcome == [0-9]* ]]; then
      times+=("$outcome")
    elif ((++misses == 3)); then
      echo "$outcome"
      return
    fi
  done
  printf '%s\n' "${times[@]}" | LC_ALL=C sort -g | sed -n 3p
}

measure_proving() { seconds_to_fail prove --no-reuse; }

for column in tree suite fuzzing proving; do
  for plant in "${plants[@]}"; do
    work=$directory/$plant
    [[ ! -f $work/$column ]] || continue
    mkdir -p "$work"
    rm -rf "$work/out"
    while (($(jobs -pr | wc -l) >= $(nproc))); do wait -n || true; done
    { "measure_$column" >"$work/new" && mv "$work/new" "$work/$column"; } &
  done
  wait
done

echo '| plant | tree | fuzzing, s | proving, s | suite fails |'
echo '|---|---|---|---|---|'
for plant in "${plants[@]}"; do
  cells=$(cd "$directory/$plant" && paste -d '|' tree fuzzing proving suite)
  echo "| \`$plant\` | ${cells//|/ | } |"
done
