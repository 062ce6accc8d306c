// Which lines and branches of the JIT were reached.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "reports/model/site.hpp"

namespace jitcheck {

// Of the JIT's functions that jitcheck runs, and of the verifier's rewrites.
struct CoverageRecord {
  struct Point {
    unsigned line = 0;
    std::string function;
    std::string way;  // out of a branch; empty for the line itself
    bool is_reached = false;
  };
  struct File {
    std::string path, source;
    std::vector<Point> points;  // in order

    [[nodiscard]] bool is_of_verifier() const { return path.starts_with("kernel/"); }
  };
  std::vector<File> files;
  std::vector<std::string> functions_not_run;
};

// Both must be of one tree. A point counts as reached if it is in either.
CoverageRecord unite(const CoverageRecord& one, const CoverageRecord& other);

struct CoverageSummary {
  struct Tally {
    std::size_t reached = 0;
    std::size_t total = 0;

    // Such as "3 of 4 (75.0%)".
    [[nodiscard]] std::string share() const;
  };
  struct Miss {
    Site site;
    std::vector<std::string> ways;  // none if the line itself was not reached
  };
  Tally lines, branches;
  std::vector<Miss> misses;
};

// Of the JIT.
CoverageSummary summarize(const CoverageRecord& coverage);
// By file.
std::map<std::string, CoverageSummary> summarize_rewrites(const CoverageRecord& coverage);

}  // namespace jitcheck
