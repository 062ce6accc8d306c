#!/bin/bash
# Checks a tree on a Slurm cluster, as a job array, and merges the results.
#   slurm.sh SHARDS OUT [OPTION...]
# The options are those of `jitcheck check`. OUT, the tree and jitcheck must be at the same paths
# on every node. JITCHECK names the program, CPUS the cores for each shard, and SBATCH_* variables
# such as SBATCH_PARTITION reach sbatch. The exit status is that of `check`.
set -euo pipefail
jitcheck=${JITCHECK:-jitcheck}

if [[ ${1:-} == --task ]]; then
  exec "$jitcheck" check --shard "$SLURM_ARRAY_TASK_ID/$2" --out "$3/shard-$SLURM_ARRAY_TASK_ID" \
    --jobs "$SLURM_CPUS_PER_TASK" "${@:4}"
fi

if (($# < 2)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 SHARDS OUT [OPTION...]" >&2
  exit 2
fi
shards=$1
out=$(realpath -m "$2")
mkdir -p "$out"

# It gives the highest status of its tasks.
worst=0
sbatch --wait --job-name jitcheck --array "1-$shards" --cpus-per-task "${CPUS:-1}" \
  --output "${out//%/%%}/shard-%a.log" "$0" --task "$shards" "$out" "${@:3}" >&2 || worst=$?

directories=()
for ((shard = 1; shard <= shards; ++shard)); do directories+=("$out/shard-$shard"); done
report=$("$jitcheck" merge "${directories[@]}" -o "$out/merged" --html "$out/report.html")
echo "$report"
if grep -q '^jitcheck: ' "$out"/shard-*.log || [[ $report == *'a run has not ended'* ]]; then
  echo "a shard did not finish; see $out/shard-*.log" >&2
  exit 2
fi
[[ ${report##*$'\n'} != FAIL:* ]] || exit 1
[[ ${report##*$'\n'} == PASS:* && $worst == 0 ]] || exit 3
