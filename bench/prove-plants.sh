#!/bin/bash
# bench/prove-plants.sh KERNEL DIR [PLANT...]: for each plant, the programs of the objects in DIR
# whose code it changes, and how many of those `prove` refutes. For each kind of change in a program
# that is still proved, it prints one example, for a reader to judge.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
kernel=$1 objects=$2
shift 2
(($# > 0)) || set -- "$root"/corpus/plants/*.plant

for plant in "$@"; do
  name=$(basename "$plant" .plant)
  options=(--kernel "$kernel" --plant "$plant" --out "$work/$name" --json)
  if ! "$root/build/jitcheck" diff "$objects" "${options[@]}" >"$work/diff" 2>/dev/null; then
    echo "$name: $(jq --raw-output '.error | split("\n")[0]' "$work/diff")"
    continue
  fi
  jq '[.diffs[] | select(.reason != "" or .changes != [])]' "$work/diff" >"$work/changed"
  mapfile -t files < <(jq --raw-output '.[].name | sub("[.]o:.*"; ".o")' "$work/changed" | sort -u)
  if ((${#files[@]} == 0)); then
    echo "$name: changes no code"
    continue
  fi
  "$root/build/jitcheck" prove "${files[@]}" "${options[@]}" >"$work/proofs" 2>/dev/null || true
  jq --raw-output --arg plant "$name" --slurpfile proofs "$work/proofs" '
    ($proofs[0].rules | map({(.name): .status}) | add) as $status
    | "\($plant): changes \(length); " +
      (group_by($status[.name]) | map("\(length) \($status[.[0].name])") | join(", ")),
      (map(select($status[.name] != "refuted") | .changes[])
       | unique_by([.before, .after] | tostring | gsub("[0-9]+"; ""))[:8][]
       | "    \(.bpf): \(.before - .after | join("; ")) => \(.after - .before | join("; "))")
  ' "$work/changed"
done
