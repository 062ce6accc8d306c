#!/bin/bash
# bench/beside.sh COMMIT DIR: the speed of proofs, a check and fuzzing on Debian's 6.12, for that
# commit and for this build, each as the median of three runs. DIR keeps that commit's build.
# It needs jq.
set -euo pipefail
shopt -s inherit_errexit
root=$(dirname "$(dirname "$(readlink -f "$0")")")
commit=${1:?usage: beside.sh COMMIT DIR}
directory=$(readlink -f "${2:?usage: beside.sh COMMIT DIR}")
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT

if [[ ! -e $directory/build/jitcheck ]]; then
  mkdir -p "$directory"
  git -C "$root" archive "$commit" | tar --extract --directory "$directory"
  "$directory/scripts/run" --version >&2
fi

# The functions below run $jitcheck.

run() {
  rm -rf "$work/out"
  "$jitcheck" "$@" --kernel 6.12 --out "$work/out" --json 2>"$work/log" >"$work/report" ||
    (($? == 1)) || { cat "$work/log" >&2; return 2; }
}

seconds_for() {
  local start=${EPOCHREALTIME/[.,]/}
  run "$@"
  local tenths=$(((${EPOCHREALTIME/[.,]/} - start) / 100000))
  echo "$((tenths / 10)).$((tenths % 10)) s"
}

# Each edit is new to the cache. It puts a number into a temporary that nothing reads.
new_edit() {
  local line='emit(A64_NEG(is64, dst, dst), ctx);'
  printf -- '-- in arch/arm64/net/bpf_jit_comp.c\n%s\n-- put\n%s%s\n' "$line" "$line" \
    " emit(A64_MOVZ(1, tmp, $RANDOM, 0), ctx);" >"$work/edit.plant"
}

proofs() {
  seconds_for prove --no-reuse --rule 'insn/*' --rule 'rebase/*' --rule 'frame/*' \
    --rule 'encode/*' --rule 'order/*'
}

check_after_edit() {
  new_edit
  seconds_for check --plant "$work/edit.plant"
}

first_finding() {
  run check --fail-fast --plant jsgt-includes-equal
  seconds_for check --fail-fast --plant jsgt-includes-equal
}

fuzzing() {
  run fuzz --time 20s --seed 1 --jobs "$1"
  jq '.programs / 20 | round' "$work/report"
}

median() { printf '%s\n' "$@" | sort --numeric-sort | sed -n "$((($# + 1) / 2))p"; }

# The two take turns, so that a slow spell of the machine falls on both.
row() {
  local title=$1 before=() now=()
  shift
  for _ in 1 2 3; do
    before+=("$(jitcheck=$directory/build/jitcheck "$@")")
    now+=("$(jitcheck=$root/build/jitcheck "$@")")
  done
  echo "| $title | $(median "${before[@]}") | $(median "${now[@]}") |"
}

# This prepares the tree, and leaves proofs to be reused.
for jitcheck in "$directory/build/jitcheck" "$root/build/jitcheck"; do run check --runs 1; done
echo "| what | $commit | this build |"
echo '|---|---|---|'
row 'the five families of rules, with no reuse' proofs
row 'a default check after a one-line edit' check_after_edit
row 'check --fail-fast, with the plant compiled' first_finding
row 'programs a second, on one job' fuzzing 1
row 'programs a second, on two jobs' fuzzing 2
