#include "oracle/compare/drift.hpp"

#include <algorithm>

namespace jitcheck::oracle {
namespace {

std::vector<std::uint8_t> opcodes_in(std::span<const bpf::Slot> slots) {
  std::vector<std::uint8_t> opcodes(slots.size());
  std::ranges::transform(slots, opcodes.begin(), &bpf::Slot::opcode);
  return opcodes;
}

bool is_same_but_for_loader(const bpf::Instruction& each, std::vector<std::uint8_t> ours,
                            std::vector<std::uint8_t> real) {
  // A loader casts each pointer into an arena there and back. The verifier extends the result of a
  // cmpxchg only if its upper half is used.
  if ((each.form->needs & bpf::kArenas) != 0 || each.form->op == bpf::Op::cmpxchg) {
    for (auto* opcodes : {&ours, &real}) std::erase(*opcodes, bpf::form_named("mov32_reg").opcode);
  }
  // A loader may fetch the context just before a call.
  if ((each.kind() == bpf::Kind::tail_call || each.kind() == bpf::Kind::local_call) &&
      real.size() == ours.size() + 1)
    real.erase(real.begin());
  const bool is_hard_wired =
      each.kind() == bpf::Kind::branch && real == std::vector{bpf::form_named("ja").opcode};
  return is_hard_wired || ours == real;
}

}  // namespace

std::optional<std::vector<bpf::Location>> lowered_differently(bpf::Case test_case, Oracle& oracle) {
  // The direct way leaves blinding to the JIT's side, and has nothing of the others.
  test_case.machine.blinding = test_case.machine.unprivileged =
      test_case.machine.random_upper_halves = false;
  test_case.machine.per_cpu_regions = false;
  test_case.machine.failing_allocation = 0;
  const CompiledCase direct = oracle.prepare_on(bpf::Way::direct, test_case),
                     verified = oracle.prepare_on(bpf::Way::verifier, test_case);
  if (!verified.code || !verified.rewritten || direct.lowered.empty()) return std::nullopt;
  std::vector<bpf::Location> different;
  for_each_instruction(test_case, [&](const bpf::Instruction& each, bpf::Location at) {
    if (verified.rewritten->fates[at.program][at.function][at.index] == bpf::Fate::kept &&
        !is_same_but_for_loader(each, opcodes_in(slots_of(direct.lowered, at)),
                                opcodes_in(verified.rewritten->slots_of(at))))
      different.push_back(at);
  });
  return different;
}

std::optional<std::string> drift_behind(const bpf::Case& test_case, const Failure& failure,
                                        Oracle& oracle) {
  if (failure.divergence.is_through_verifier || !oracle.may_verify(test_case)) return std::nullopt;
  const CompiledCase verified = oracle.prepare_on(bpf::Way::verifier, test_case);
  if (!verified.code || oracle.check_as_prepared(verified)) return std::nullopt;
  for (const bpf::Location at :
       lowered_differently(test_case, oracle).value_or(std::vector<bpf::Location>{})) {
    if (failure.culprit ? failure.culprit == at
                        : failure.divergence.symptom == Divergence::Symptom::compile)
      return instruction_at(test_case, at).form->name;
  }
  return std::nullopt;
}

}  // namespace jitcheck::oracle
