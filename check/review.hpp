// What a change did, beside what it broke.
#pragma once

#include "check/run.hpp"

namespace jitcheck::check {

// It does nothing if there is no base.
class Review {
 public:
  explicit Review(Run& run) : run_(run) {}

  // The part that needs nothing from the fuzzer, and so can be done beside it.
  void compare_with_base(const fuzz::Plan::GoesOn& goes_on);
  // Adds to the report what only the base gets wrong, and the changed lines that nothing has run.
  // `proved_places` are those that the proofs ran.
  void finish(const std::set<std::string>& proved_places);

 private:
  [[nodiscard]] bool has_other_base() const;
  void try_at_base(const bpf::Case& test_case);
  void search_base(std::uint64_t programs, const fuzz::Plan::GoesOn& goes_on);
  std::vector<std::string> find_fixed();

  Run& run_;
  std::optional<triage::Triage> at_base_;  // what only the base gets wrong, once it is searched
  std::vector<std::string> newly_rejected_;
};

// For --expect-fixed: each case must fail at the base, as it records, and pass now.
void expect_fixed(Run& run);

}  // namespace jitcheck::check
