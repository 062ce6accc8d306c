#include "oracle/compare/mitigation.hpp"

#include <algorithm>

namespace jitcheck::oracle {
namespace {

// What the epilogue has done.
struct Clearing {
  unsigned branches = 0;  // taken
  bool has_hint = false, has_firmware_call = false;
  bool has_data_barrier = false, is_fenced = false;  // since the last of those branches

  void add_word(std::uint32_t word) {
    constexpr std::uint32_t kClearBhb = 0xd50322df;
    constexpr std::uint32_t kOption = 0xf00, kDsb = 0xd503309f, kIsb = 0xd50330df;
    const std::uint32_t barrier = word & ~kOption;
    has_hint = has_hint || word == kClearBhb;
    // The emulator lets only the right call through.
    has_firmware_call = has_firmware_call || word == arm64::kHvc || word == arm64::kSmc;
    has_data_barrier = has_data_barrier || barrier == kDsb;
    is_fenced =
        is_fenced || word == arm64::kSpeculationBarrier || (has_data_barrier && barrier == kIsb);
  }

  void add_branch() {
    ++branches;
    has_data_barrier = is_fenced = false;
  }
};

Clearing clearing_in(const TracePair& traces) {
  Clearing clearing;
  const std::vector<Range>& blocks = traces.execution.last_blocks;
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const Range& block = blocks[index];
    for (Word pc = block.start; pc < block.end(); pc += 4)
      clearing.add_word(traces.code.word_at(pc));
    const arm64::Effects& last = traces.code.effects_at(block.end() - 4);
    if (last.branch == arm64::Branch::none || index + 1 == blocks.size()) continue;
    if (!last.conditional || blocks[index + 1].start != block.end()) clearing.add_branch();
  }
  return clearing;
}

const char* what_is_missing(const Clearing& clearing, bpf::Mitigation needed) {
  switch (needed) {
    case bpf::Mitigation::clearbhb: return clearing.has_hint ? nullptr : "there is no CLRBHB";
    case bpf::Mitigation::loop:
      // Arm's loop takes two branches a turn, but for its last.
      if (clearing.branches + 1 < 2 * bpf::kMitigationTurns) return "too few branches are taken";
      return clearing.is_fenced ? nullptr : "no SB, or DSB and ISB, follows the loop";
    default: return clearing.has_firmware_call ? nullptr : "the firmware is not called";
  }
}

}  // namespace

std::optional<Divergence> check_mitigation(const TracePair& traces,
                                           const bpf::TreeFeatures& features) {
  const bpf::Machine& machine = traces.test_case().machine;
  if (!features.has(bpf::kBranchHistoryMitigation) || !traces.test_case().programs[0].classic ||
      !machine.unprivileged || machine.mitigation == bpf::Mitigation::none)
    return std::nullopt;
  const char* missing = what_is_missing(clearing_in(traces), machine.mitigation);
  if (missing == nullptr) return std::nullopt;
  Divergence found{FindingKind::abi, Divergence::Symptom::word,
                   Violation::branch_history_not_cleared,
                   std::format("{}: {}", Violation::branch_history_not_cleared, missing)};
  found.input = traces.input;
  found.pc = traces.execution.events.back().pc;
  return found;
}

}  // namespace jitcheck::oracle
