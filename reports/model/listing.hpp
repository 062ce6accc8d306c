// BPF instructions beside the A64 code that they became, for `explain` and `diff`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reports/model/site.hpp"
#include "support/word.hpp"

namespace jitcheck {

// What `explain` shows of one function.
struct ListingRecord {
  struct Line {
    Word offset = 0;  // in its image
    std::uint32_t word = 0;
    std::string assembly;
    std::optional<Site> site;
    std::string remark;
  };
  struct Part {
    std::optional<std::int64_t> slot;  // nothing for the prologue and the epilogue
    std::string text;
    std::vector<Line> lines;
    std::string remark;
  };
  std::string title;
  std::vector<Part> parts;
};

// How the code for one case differs between two trees.
struct DiffRecord {
  struct Change {
    std::string function;
    std::optional<std::int64_t> slot;
    std::string bpf;
    std::vector<std::string> before, after;  // as assembly
  };
  std::string name;
  std::string reason;                 // why it was not compared
  std::size_t before = 0, after = 0;  // words
  std::vector<Change> changes;
};

}  // namespace jitcheck
