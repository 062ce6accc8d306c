#include "solver/rules/calling.hpp"

namespace jitcheck::solver {

Term CallingProof::run_call(Term target) {
  Bus no_memory;
  const Range words = window(0);
  const Departure call = run(no_memory, words, words.start);
  path_.require(call.how == arm64::Branch::direct_call || call.how == arm64::Branch::indirect_call,
                Claim::call_performed);
  path_.require(equal(call.address, target), Claim::call_reaches_target);
  check_arguments();
  for (const unsigned reg :
       {arm64::kFirstCalleeSaved, arm64::kFrameRegister, arm64::kStackPointer}) {
    path_.require(equal(registers_.get(reg), registers_.cell(reg).initial),
                  Claim::callee_gets_frame);
  }
  const std::size_t resume =
      words.start + (path_.choose(registers_.get(arm64::kLinkRegister) - address_of_slot(0)) / 4);
  for (unsigned reg = 0; reg < arm64::kFirstCalleeSaved; ++reg) registers_.forget(reg);
  registers_.forget(arm64::kLinkRegister);
  registers_.forget_flags();
  const Term result = registers_.get(0);
  const Departure end = run(no_memory, words, resume);
  path_.require(equal(end.address, address_of_slot(1)) && end.how <= arm64::Branch::direct,
                Claim::falls_through);
  return result;
}

Term CallingProof::argument(unsigned index) {
  return index < bpf::kRegisterArguments ? before(index + 1) : registers_.cell(index).initial;
}

void CallingProof::require_saved_registers_kept(arm64::RegisterSet more) {
  for (unsigned reg = 0; reg <= bpf::kRegisterArguments; ++reg)
    more |= arm64::just(conventions_.holder(reg));
  require_others_kept(std::nullopt, more | conventions_.stack_argument_registers());
}

}  // namespace jitcheck::solver
