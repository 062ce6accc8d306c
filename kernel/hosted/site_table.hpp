// Maps the numbers that a hosted JIT reports to the source lines that they stand for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reports/model/site.hpp"

namespace jitcheck::host {

// What the numbers that a hosted JIT gives its host stand for.
struct SiteTable {
  std::vector<Site> sites;
  std::vector<std::string> missing_symbols;

  [[nodiscard]] std::string print() const;
  static SiteTable parse(std::string_view text);
};

}  // namespace jitcheck::host
