#include "oracle/violations/abi.hpp"

#include "arm64/disassembly.hpp"
#include "emulator/address_space.hpp"
#include "support/text.hpp"

namespace jitcheck::oracle {
namespace {

using arm64::kFirstCalleeSaved;
using arm64::kFrameRegister;
using arm64::kLinkRegister;
using arm64::kStackPointer;

Divergence broken(Violation rule, const std::string& detail) {
  return {FindingKind::abi, Divergence::Symptom::state, rule, std::format("{}: {}", rule, detail)};
}

Divergence not_kept(unsigned reg, const std::string& detail) {
  Divergence found =
      broken(Violation::kernel_register_clobbered, arm64::register_name(reg) + detail);
  found.kept_register = reg;
  return found;
}

// x18 and SP point into stacks, so a small change of one of them has a plain meaning.
Divergence not_restored(unsigned reg, Word now, Word before) {
  constexpr Word kLargestMove = 4096;
  Divergence found = not_kept(reg, std::format(" is {:#x} on return, and was {:#x}", now, before));
  const Word move = std::max(now, before) - std::min(now, before);
  std::string meaning;
  if (reg == kFirstCalleeSaved && move % sizeof(Word) == 0)
    meaning = std::format(
        "the shadow call stack is {} {}",
        move == sizeof(Word) ? "one entry" : std::format("{} entries", move / sizeof(Word)),
        now > before ? "deeper" : "shallower");
  if (reg == kStackPointer)
    meaning = std::format("the stack is {} {}", counted(move, "byte"),
                          now < before ? "deeper" : "shallower");
  if (!meaning.empty() && move <= kLargestMove)
    found.message = std::format("{} on return: {} is {:#x}, and was {:#x}", meaning,
                                arm64::register_name(reg), now, before);
  return found;
}

}  // namespace

std::optional<Divergence> check_access(const emulator::Event& access,
                                       const arm64::Effects& effects) {
  if (access.address % effects.alignment != 0) {
    return Divergence{
        FindingKind::illegal_code, Divergence::Symptom::word, Violation::misaligned_ordered_access,
        std::format("{}: {:#x}", Violation::misaligned_ordered_access, access.address)};
  }
  if (effects.through_stack_pointer && access.stack_pointer % 16 != 0) {
    return broken(Violation::misaligned_sp_at_access, std::format("{:#x}", access.stack_pointer));
  }
  // A push moves SP as it stores.
  const Word bottom = access.stack_pointer + as_word(std::min(effects.stack_pointer_move, 0));
  if (emulator::kStack.holds(access.address) && access.address < bottom) {
    return broken(Violation::access_below_sp,
                  std::format("an access at SP-{}", bottom - access.address));
  }
  return std::nullopt;
}

std::optional<Divergence> check_call(const emulator::Snapshot& state, const FrameMap& frames) {
  const FrameMap::Activation& caller = frames.active().back();
  const Word stack_pointer = state.registers[kStackPointer];
  if (stack_pointer % 16 != 0)
    return broken(Violation::misaligned_sp_at_call, std::format("{:#x}", stack_pointer));
  const Range frame = frames.extent(caller.frame);
  if (frame.size != 0 && emulator::kStack.holds(frame.start) && frame.start < stack_pointer) {
    return broken(Violation::access_below_sp,
                  std::format("the frame reaches below SP at a call, by {} bytes",
                              stack_pointer - frame.start));
  }
  const Word record = state.registers[kFrameRegister];
  if (record < stack_pointer || state.frame_record[0] != caller.at_call[kFrameRegister] ||
      state.frame_record[1] != caller.at_call[kLinkRegister]) {
    return broken(Violation::broken_frame_chain,
                  "x29 does not point to the caller's x29 and the return address");
  }
  if (state.registers[kFirstCalleeSaved] != caller.at_call[kFirstCalleeSaved]) {
    return not_kept(kFirstCalleeSaved, ", at a call");
  }
  return std::nullopt;
}

std::optional<Divergence> check_return(const emulator::Event& event,
                                       const emulator::Snapshot& state, const FrameMap& frames) {
  const emulator::Registers& at_call = frames.active().back().at_call;
  if (event.address != at_call[kLinkRegister]) {
    return broken(Violation::wrong_return_address,
                  std::format("{:#x}, not {:#x}", event.address, at_call[kLinkRegister]));
  }
  // Between its own functions a JIT may pass state, such as the tail-call count, in these.
  const bool to_kernel = frames.active().back().by_kernel;
  for (unsigned reg = to_kernel ? kFirstCalleeSaved : kFrameRegister; reg <= kStackPointer; ++reg) {
    if (reg == kLinkRegister || state.registers[reg] == at_call[reg]) continue;
    return not_restored(reg, state.registers[reg], at_call[reg]);
  }
  return std::nullopt;
}

}  // namespace jitcheck::oracle
