// Tells which failures go with the same branch of the JIT, by spectrum-based fault localization.
//
// A bug in a frame or in a shared constant shows at whichever instruction meets it first, so its
// failures blame different lines. But their minimized cases all need one branch of the JIT, and
// small random cases that take that branch often fail too.
#pragma once

#include <map>

#include "triage/variants.hpp"

namespace jitcheck::triage {

// The branches that are most likely to be at fault for one failure.
struct Suspects {
  using Branch = unsigned;  // or a block; it has the same number in all builds of the tree
  std::set<Branch> all;
  std::set<Branch> rare;  // those of them that few cases take
  bool is_of_computation = false;

  [[nodiscard]] bool overlap(const Suspects& other) const;
};

class Spectrum {
 public:
  explicit Spectrum(oracle::Oracle& oracle) : oracle_(oracle) {}

  // For each of these in turn. The first call takes a few seconds, to run the samples.
  std::vector<Suspects> suspects_of(std::span<const FailingCase* const> failing);

 private:
  using Branch = Suspects::Branch;
  using Breach = std::tuple<FindingKind, oracle::Divergence::Symptom, Message>;
  struct Sample {
    std::vector<Branch> branches;
    std::optional<Breach> breach;  // nothing if it passes
  };
  enum class Sort : std::uint8_t { direct, verified, attachments };

  const std::map<unsigned, Branch>& branches_by_mark(const host::Library& library);
  std::optional<Sample> sample_of(const bpf::Case& test_case);
  void add_samples_like(const FailingCase& failing);

  oracle::Oracle& oracle_;
  std::map<std::string, Branch> branches_;  // by place
  std::map<const host::Library*, std::map<unsigned, Branch>> marks_;
  std::map<std::pair<Sort, bpf::KernelOptions>, std::vector<Sample>> samples_;
  std::map<std::string, Sample> own_samples_;  // of the failing cases, by id
};

}  // namespace jitcheck::triage
