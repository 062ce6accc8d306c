// Finds the part of a change that a finding needs, by delta debugging on its hunks.
#pragma once

#include "kernel/source/hunks.hpp"
#include "triage/triage.hpp"

namespace jitcheck::triage {

// Hunks without which a finding is gone. A line that has moved is two of them.
struct Cure {
  std::vector<tree::Hunk> hunks;

  [[nodiscard]] std::vector<std::string> places() const;
  // The most that one of its hunks has, before or after.
  [[nodiscard]] std::size_t lines() const;
};

class CureFinder {
 public:
  // Each trial costs a build, and there are no more than `most_builds` in all.
  CureFinder(const host::Build& tree, const tree::Sources& base, std::size_t most_builds)
      : tree_(tree), base_(base), most_builds_(most_builds) {}

  // Findings that one cure helps get the same one, unless they need different lines of it.
  void find(std::span<const Finding* const> findings);
  // Null if none has been found.
  [[nodiscard]] const Cure* cure_of(const Finding& finding) const;

 private:
  const host::Build* build_without(const Cure& cure);
  bool helps(const Cure& cure, const Finding& finding);
  Cure narrow(Cure cure, const Finding& finding);
  std::optional<Cure> search(const Finding& finding);
  void split_shared_hunk(std::span<const Finding* const> findings, const Cure& shared);

  const host::Build& tree_;
  const tree::Sources& base_;
  std::size_t most_builds_;
  std::map<std::vector<std::string>, std::optional<host::Build>> builds_;  // by the places undone
  std::map<std::string, std::optional<Cure>> cures_;                       // by id
};

}  // namespace jitcheck::triage
