#include "reports/model/report.hpp"

#include <algorithm>
#include <array>

namespace jitcheck {

using Status = CaseRecord::Status;

const char* name_of(Status status) {
  constexpr std::array kNames{"pass", "fail", "skipped", "error"};
  return kNames[static_cast<std::size_t>(status)];
}

const char* name_of(RuleRecord::Status status) {
  constexpr std::array kNames{"proved", "refuted", "unknown", "error"};
  return kNames[static_cast<std::size_t>(status)];
}

const char* name_of(ConfirmRecord::Status status) {
  constexpr std::array kNames{"not-reproduced", "reproduced", "rejected"};
  return kNames[static_cast<std::size_t>(status)];
}

const char* name_of(CommitRecord::Status status) {
  constexpr std::array kNames{"pass", "fail", "error", "not-checked"};
  return kNames[static_cast<std::size_t>(status)];
}

bool Report::is_proved_apart_from_known(const RuleRecord& rule) const {
  return rule.status == RuleRecord::Status::refuted && rule.doubt.empty() &&
         !rule.findings.empty() && std::ranges::all_of(rule.findings, [&](const std::string& id) {
           const FindingRecord* bug = bug_with(findings, id);
           return bug != nullptr && !bug->is_new();
         });
}

const CommitRecord* Report::first_bad_commit() const {
  if (!commits) return nullptr;
  const auto found = std::ranges::find(*commits, CommitRecord::Status::fail, &CommitRecord::status);
  return found != commits->end() ? &*found : nullptr;
}

std::size_t Report::count(Status status) const {
  return cases ? std::ranges::count(*cases, status, &CaseRecord::status) : 0;
}

}  // namespace jitcheck
