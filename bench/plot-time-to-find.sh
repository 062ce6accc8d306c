#!/bin/bash
# bench/time-to-find.sh DIR | bench/plot-time-to-find.sh >docs/time-to-find.svg
# Draws how many planted bugs are found by when. It needs gnuplot.
set -euo pipefail
export LC_ALL=C
rows=$(tail -n +3 | tr -d ' ')
total=$(wc -l <<<"$rows")
by_suite=$(grep -c '|yes|$' <<<"$rows") || true

# steps FIELD...: each time at which the quickest of those fields finds a bug, and the count so far.
steps() {
  awk -F '|' -v fields="$*" '{
    best = ""
    for (n = split(fields, field, " "); n > 0; n--) {
      time = $(field[n])
      if (time ~ /^[0-9]/ && (best == "" || time + 0 < best)) best = time + 0
    }
    if (best != "") print best
  }' <<<"$rows" | sort -g | awk 'BEGIN { print 0.1, 0 } { print $1, NR } END { print 1000, NR }'
  echo e
}

gnuplot <<PLOT
set terminal svg size 720,400 font 'sans-serif,13' background 'white' name 'time_to_find'
set logscale x
set xrange [0.2:200]
set yrange [0:$total + 3]
set xtics (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200)
set xlabel 'seconds on one core, from start to exit'
set ylabel 'planted bugs found, of $total'
set key bottom right
set grid
plot '-' with steps lw 3 lc '#000000' title 'the quicker of the two', \
  '-' with steps lw 2 lc '#0072b2' title 'fuzzing', \
  '-' with steps lw 2 lc '#d55e00' title 'proving', \
  $by_suite lw 2 dt 2 lc '#777777' title 'suite, in any time'
$(steps 4 5)
$(steps 4)
$(steps 5)
PLOT
