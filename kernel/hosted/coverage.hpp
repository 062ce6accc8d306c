// The lines and branches of the JIT that coverage counts, and their file in the cache.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jitcheck::host {

// A line of the JIT's source, or one way out of a branch in it. Several can share a mark.
struct CoveragePoint {
  unsigned mark = 0;
  std::string file;
  std::string function;
  unsigned line = 0;
  std::string way;       // empty for the line itself
  bool is_dead = false;  // in a function that is never run, or behind a constant condition
  bool is_reached = false;
  std::vector<unsigned> columns;  // at which this mark's block has code on the line
};

// "FILE:LINE:COLUMN", by which fuzzing, the prover and the review of a change name a piece of code.
// For one way out of the branch there, the last word of `way` follows.
std::string place_of(std::string_view file, unsigned line, unsigned column,
                     std::string_view way = "");

std::string print_points(const std::vector<CoveragePoint>& points);
std::vector<CoveragePoint> parse_points(std::string_view text);

}  // namespace jitcheck::host
