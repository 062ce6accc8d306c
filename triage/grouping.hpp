// Groups findings into bugs. One bug can show in many ways, each with other lines to blame.
#pragma once

#include "triage/cures.hpp"
#include "triage/spectrum.hpp"

namespace jitcheck::triage {

using Bug = std::vector<const Finding*>;  // an accepted one first, then the plainest

// Two findings that are both new, or both known, are one bug if undoing the same small part of the
// change cures both. Where none cures one of them, they are if they blame the same line, or have a
// suspect branch in common. Only a cure of one line joins a new finding to one that the user has
// accepted. Known kernel bugs are one if one commit fixes them.
class Grouper {
 public:
  // `base` may be null. If it is hurried, it builds no tree but those two.
  Grouper(oracle::Oracle& tree, const tree::Sources* base, bool is_hurried = false);

  // The cure of a lone finding is looked for only at the end.
  std::vector<Bug> group(std::span<const Finding> findings, bool is_final = true);

  // The places of changes without which it is gone, as far as they have been tried.
  [[nodiscard]] std::vector<std::string> cures_of(const Finding& finding) const;

 private:
  [[nodiscard]] const Cure* small_cure_of(const Finding& finding) const;
  void find_suspects(std::span<const Finding* const> findings);
  [[nodiscard]] bool share_suspect(const Finding& one, const Finding& other) const;
  [[nodiscard]] bool are_one_bug(const Finding& one, const Finding& other) const;
  [[nodiscard]] std::vector<Bug> merge_findings(std::span<const Finding> findings) const;

  std::optional<CureFinder> cures_;
  Spectrum spectrum_;
  std::map<const Finding*, Suspects> suspects_;  // within one call of group()
};

}  // namespace jitcheck::triage
