#include "reports/model/finding.hpp"

#include <algorithm>
#include <array>
#include <tuple>

namespace jitcheck {

const char* name_of(FindingKind kind) {
  constexpr std::array kNames{"mismatch", "abi",     "illegal-code", "crash",
                              "hang",     "refusal", "rule"};
  return kNames[static_cast<std::size_t>(kind)];
}

const char* name_of(Consequence consequence) {
  constexpr std::array kNames{"memory or control flow", "wrong value", "refusal", "encoding only"};
  return kNames[static_cast<std::size_t>(consequence)];
}

const FindingRecord* bug_with(const std::vector<FindingRecord>& findings, const std::string& id) {
  const auto found = std::ranges::find_if(findings, [&](const FindingRecord& each) {
    return each.id == id || std::ranges::contains(each.others, id, &FindingRecord::id);
  });
  return found != findings.end() ? &*found : nullptr;
}

void sort_findings(std::vector<FindingRecord>& findings) {
  std::ranges::sort(findings, {}, [](const FindingRecord& each) {
    return std::tuple(!each.is_new(), each.is_accepted == false, each.consequence, each.id);
  });
}

}  // namespace jitcheck
